use super::*;

fn is_match(glob: &str, key: &str) -> bool {
    Glob::parse(glob).unwrap().is_match(&KeyText::new(key))
}

#[test]
fn globs_follow_path_segments_and_count_characters() {
    for (glob, key, expected) in [
        ("*.jpg", "a.jpg", true),
        ("*.jpg", "d/a.jpg", false),
        ("**/*.jpg", "a.jpg", true),
        ("**/*.jpg", "d/e/a.jpg", true),
        ("d/**", "d/e/line\nbreak", true),
        ("d/**/x", "d/x", true),
        ("d/**/**/x", "d/x", true),
        ("{**/*.jpg,**/*.png}", "a.jpg", true),
        ("{**/*.jpg,**/*.png}", "a.png", true),
        ("d{x,**/e}", "de", false),
        ("a?c", "aéc", true),
        ("a?c", "a/c", false),
        ("*.{jpg,png}", "a.png", true),
        ("[a-cé]1", "é1", true),
        ("[!a-c]1", "b1", false),
        (r"\[a\].(x)", "[a].(x)", true),
    ] {
        assert_eq!(is_match(glob, key), expected, "{glob} on {key}");
    }
}

#[test]
fn a_broken_glob_is_refused_with_its_place() {
    for broken in ["[ab", "{a,b", "a\\", "[z-a]"] {
        assert_eq!(Glob::parse_all("glob", &["ok".to_owned(), broken.to_owned()]).unwrap_err().field, "glob[1]");
    }
}

fn as_regex(glob: &str) -> regex::Regex {
    let escape = |c: &char| regex::escape(&c.to_string());
    let translate = |token: &Token| match token {
        Token::Char(c) => escape(c),
        Token::AnyChar => "[^/]".to_owned(),
        Token::Class(class) => {
            let ranges: String =
                class.ranges.iter().map(|it| format!("{}-{}", escape(it.start()), escape(it.end()))).collect();
            format!("[{}{ranges}]", if class.is_negated { "^/" } else { "" })
        }
        Token::Star => "[^/]*".to_owned(),
        Token::Anything => ".*".to_owned(),
        Token::Directories => "(?:.*/)?".to_owned(),
        Token::Open => "(?:".to_owned(),
        Token::Or => "|".to_owned(),
        Token::Close => ")".to_owned(),
    };
    regex::Regex::new(&format!("(?s)^{}$", parse::tokens(glob).unwrap().iter().map(translate).collect::<String>()))
        .unwrap()
}

#[test]
fn a_glob_matches_what_its_regex_does_and_its_clues_are_in_every_match() {
    const PIECES: [&str; 18] = [
        "a", "b", "é", "/", "*", "*", "**", "**/", "?", "[a-b]", "[!a]", "[/é]", "{", ",", "}", "{a,b}", "{a*,}", "ab",
    ];
    let mut random = fastrand::Rng::with_seed(17);
    let mut matches = 0;
    for _ in 0..1500 {
        let pattern: String = (0..random.usize(1..8)).map(|_| random.choice(PIECES).unwrap()).collect();
        let Ok(glob) = Glob::parse(&pattern) else { continue };
        let regex = as_regex(&pattern);
        for _ in 0..40 {
            // Long runs cross the borders between words.
            let mut run =
                || random.choice(["a", "b", "é", "/"]).unwrap().repeat(random.choice([0, 1, 1, 1, 1, 62, 64]).unwrap());
            let key: String = (0..5).map(|_| run()).collect();
            let is_match = glob.is_match(&KeyText::new(&key));
            assert_eq!(is_match, regex.is_match(&key), "{pattern} on {key}");
            let is_found = |clue: &Clue| clue.iter().any(|text| key.contains(text));
            assert!(!is_match || glob.clues().iter().all(is_found), "{pattern} on {key}");
            matches += usize::from(is_match);
        }
    }
    assert!(matches > 3000, "the search is too weak: {matches} matches");
}
