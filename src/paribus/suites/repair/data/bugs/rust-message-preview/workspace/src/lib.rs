mod text;

/// The most characters that a phone shows of a notification.
pub const SCREEN: usize = 24;

pub fn notification(sender: &str, message: &str) -> String {
    let sender = text::shorten(&text::single_line(sender), 8);
    let room = SCREEN - sender.len() - 2;
    format!("{sender}: {}", text::shorten(&text::single_line(message), room))
}
