use updater::{newest, Channel};

#[test]
fn testers_get_the_tenth_candidate() {
    let published = ["2.0.0-rc.9", "2.0.0-rc.10"];
    assert_eq!(newest(&published, Channel::Testing), Some("2.0.0-rc.10"));
}
