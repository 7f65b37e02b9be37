//! The rates as a bar chart in SVG.

use std::path::{Path, PathBuf};

const ROW: usize = 28;
const LEFT: f64 = 220.0;
const LONGEST: f64 = 420.0;

pub struct Bar<'a> {
    pub name: &'a str,
    pub rate: f64,
    pub is_ours: bool,
}

pub fn save(bars: &[Bar<'_>]) -> PathBuf {
    let highest = bars.iter().map(|bar| bar.rate).fold(0.0, f64::max);
    let draw = |(Bar { name, rate, is_ours }, y): (&Bar<'_>, usize)| {
        let width = LONGEST * rate / highest;
        let fill = if *is_ours { "#1f6feb" } else { "#8c959f" };
        let text = y + 15;
        let name_x = LEFT - 8.0;
        let rate_x = LEFT + width + 6.0;
        format!(
            r#"<text x="{name_x}" y="{text}" text-anchor="end">{name}</text><rect x="{LEFT}" y="{y}" width="{width:.0}" height="20" fill="{fill}"/><text x="{rate_x:.0}" y="{text}">{rate:.0}</text>"#
        )
    };
    let rows = Vec::from_iter(bars.iter().zip((40..).step_by(ROW)).map(draw)).join("\n");
    let height = 48 + ROW * bars.len();
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22">Events a second. Blue: bucketsieve, which syncs every event to disk. Grey: proxies, which store nothing.</text>
{rows}
</svg>
"#
    );
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("throughput.svg");
    std::fs::write(&path, svg).unwrap();
    path
}
