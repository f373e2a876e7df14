use notify::{notification, SCREEN};

#[test]
fn a_french_message_is_shown() {
    let shown = notification("Luc", "votre colis est déjà parti");
    assert!(shown.starts_with("Luc: votre colis est d"));
    assert!(shown.chars().count() <= SCREEN);
}
