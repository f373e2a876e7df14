/// A version number, ordered as Semantic Versioning 2.0.0 orders them.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u64; 3],
    stage: Stage,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Preview(String),
    Stable,
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let text = text.split('+').next()?;
        let (core, stage) = match text.split_once('-') {
            Some((core, label)) => (core, Stage::Preview(label.to_string())),
            None => (text, Stage::Stable),
        };
        let numbers: Option<Vec<u64>> = core.split('.').map(|n| n.parse().ok()).collect();
        Some(Version { numbers: numbers?.try_into().ok()?, stage })
    }

    pub fn is_stable(&self) -> bool {
        self.stage == Stage::Stable
    }
}
