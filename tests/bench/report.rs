//! Statistics, Markdown tables and goals.

use std::process::ExitCode;

pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) * percent / 100]
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 50)
}

/// The median, with the lowest and the highest.
pub fn spread(samples: &[f64], decimals: usize) -> String {
    let [median, low, high] = [50, 0, 100].map(|percent| percentile(samples, percent));
    format!("{median:.decimals$} ({low:.decimals$} to {high:.decimals$})")
}

pub fn head(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

#[derive(Default)]
pub struct Report {
    goals: Vec<(bool, String)>,
}

impl Report {
    pub fn at_most(&mut self, what: &str, figure: f64, goal: f64) {
        self.goals.push((figure <= goal, format!("{what}: {figure:.2}, at most {goal}")));
    }

    pub fn at_least(&mut self, what: &str, figure: f64, goal: f64) {
        self.goals.push((figure >= goal, format!("{what}: {figure:.2}, at least {goal}")));
    }

    pub fn finish(self) -> ExitCode {
        println!();
        for (met, text) in &self.goals {
            println!("{} {text}", if *met { "met:   " } else { "MISSED:" });
        }
        if self.goals.iter().all(|(met, _)| *met) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
