use notify::{notification, SCREEN};

#[test]
fn a_message_that_fits_is_not_cut() {
    assert_eq!(notification("Ann", "посылка у двери"), "Ann: посылка у двери");
}

#[test]
fn every_script_gets_the_whole_screen() {
    for sender in ["Zoé", "山田太郎", "Александра"] {
        let shown = notification(sender, &"é山".repeat(20));
        assert_eq!(shown.chars().count(), SCREEN, "{shown}");
    }
}
