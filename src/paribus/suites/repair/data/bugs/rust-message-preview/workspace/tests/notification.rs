use notify::notification;

#[test]
fn a_short_message_is_shown_whole() {
    assert_eq!(notification("Ann", "see\n you"), "Ann: see you");
}

#[test]
fn a_long_message_fills_the_screen() {
    let shown = notification("Bartholomew", "the parcel is at the door");
    assert_eq!(shown, "Barthol~: the parcel is~");
}
