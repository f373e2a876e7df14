use updater::{newest, Channel};

#[test]
fn stable_users_get_no_preview() {
    let published = ["1.9.0", "1.10.0+build-5", "2.0.0-rc.1", "nightly"];
    assert_eq!(newest(&published, Channel::Stable), Some("1.10.0+build-5"));
}

#[test]
fn a_release_follows_its_previews() {
    assert_eq!(newest(&["2.0.0", "2.0.0-rc.1"], Channel::Testing), Some("2.0.0"));
}
