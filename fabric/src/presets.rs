//! The systems built into the program. Each is an ordinary system file under `presets/`.

/// A built-in system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preset {
    /// What `system` calls it.
    pub name: &'static str,
    /// Its system file.
    pub text: &'static str,
}

macro_rules! presets {
    ($($name:literal),+) => {
        &[$(Preset { name: $name, text: include_str!(concat!("../presets/", $name, ".toml")) }),+]
    };
}

impl Preset {
    /// Every preset.
    pub const ALL: &[Self] = presets![
        "crossbar",
        "generic",
        "dgx1-p100",
        "dgx1-v100",
        "dgx2",
        "dgx-a100",
        "hgx-a100-4",
        "dgx-h100",
        "hgx-h100-4",
        "hgx-h800",
        "dgx-b200",
        "gb200-nvl72",
        "h100-nvl256",
        "gb200-nvl576",
        "pcie-gen4-8",
        "pcie-gen5-8"
    ];

    /// The preset of this name, in any letter case.
    pub fn find(name: &str) -> Option<Self> {
        let name = name.trim().replace(|c: char| c == '_' || c.is_whitespace(), "-");
        Self::ALL.iter().copied().find(|preset| preset.name.eq_ignore_ascii_case(&name))
    }

    /// What it is, in a line: its file's first comment.
    pub fn summary(self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}

#[cfg(test)]
mod tests {
    use nvlsim_settings::Layer;

    use super::*;

    #[test]
    fn a_generation_has_at_most_25_calibrated_values_each_with_its_origin() {
        for preset in Preset::ALL {
            let comments = Layer::preset(preset.name, preset.text).unwrap().comments();
            let calibrated: Vec<_> =
                comments.iter().filter(|it| it.value.starts_with("calibrated")).collect();
            assert!(
                calibrated.iter().all(|it| it.value.len() > "calibrated: ".len() + 8),
                "{}",
                preset.name
            );
            // A preset that builds on another adds none, so each file is its generation's whole count.
            let most = if preset.text.contains("\nsystem = ") { 0 } else { 25 };
            assert!(calibrated.len() <= most, "{} has {}", preset.name, calibrated.len());
        }
    }

    #[test]
    fn every_value_says_how_sure_it_is() {
        for preset in Preset::ALL {
            for comment in Layer::preset(preset.name, preset.text).unwrap().comments() {
                let mark = comment.value.split(':').next().unwrap();
                let is_marked = ["published", "calibrated", "assumed"].contains(&mark);
                assert!(
                    is_marked || ["format", "system"].contains(&comment.key.as_str()),
                    "{}: {}",
                    preset.name,
                    comment.key
                );
            }
        }
    }
}
