//! Users' text inside our messages and names.

use sha2::{Digest, Sha256};

/// The text in quotes, escaped and cut short, so that it cannot pass for part of the message or bloat it.
pub fn quoted(text: &str) -> String {
    format!("{:?}", line(text, 64))
}

/// The text on one line of at most `limit` characters, with an ellipsis where it was cut.
pub fn line(text: &str, limit: usize) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

/// The SHA-256 of the text, in hexadecimal.
pub fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// Whether the text is 1 to `limit` characters that mean nothing special in a URL, a shell or JSON.
pub fn is_token(text: &str, limit: usize) -> bool {
    (1..=limit).contains(&text.len())
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._:".contains(&b))
}

/// Checks text that is to be one step of a URL.
pub fn object_name(text: &str) -> Result<String, String> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "-._:@+=".contains(c);
    match matches!(text, "" | "." | "..") || text.len() > 253 || !text.chars().all(fits) {
        true => Err(format!("{} is not the name of a Kubernetes object", quoted(text))),
        false => Ok(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_on_one_short_line() {
        assert_eq!(line("a\nb\u{1b}[2J", 10), "a b [2J");
        assert_eq!(line("ЯЯЯЯ", 3), "ЯЯЯ…");
        assert_eq!(quoted("say \"hi\""), r#""say \"hi\"""#);
    }
}
