mod version;

pub use version::Version;

#[derive(Clone, Copy, PartialEq)]
pub enum Channel {
    Stable,
    Testing,
}

/// The newest of the published versions that the channel offers.
pub fn newest<'a>(published: &[&'a str], channel: Channel) -> Option<&'a str> {
    published
        .iter()
        .filter_map(|&text| Some((Version::parse(text)?, text)))
        .filter(|(version, _)| channel == Channel::Testing || version.is_stable())
        .max_by(|a, b| a.0.cmp(&b.0))
        .map(|(_, text)| text)
}
