use updater::Version;

#[test]
fn previews_are_ordered_part_by_part() {
    let labels = ["2", "11", "alpha", "alpha.1", "alpha.beta", "beta.2", "beta.11", "rc.1"];
    let version = |label| Version::parse(&format!("1.0.0-{label}")).unwrap();
    for pair in labels.windows(2) {
        assert!(version(pair[0]) < version(pair[1]), "{pair:?}");
    }
}
