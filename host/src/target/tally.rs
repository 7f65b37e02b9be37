//! The answers of one send, as they come in one by one.

use super::Answer;

pub struct Tally {
    answers: Vec<Option<Answer>>,
    open: usize,
}

impl Tally {
    pub fn new(messages: usize) -> Self {
        Self { answers: vec![None; messages], open: messages }
    }

    /// The first answer for a message stands. The index may come from the server, so any is taken.
    pub fn note(&mut self, index: usize, answer: Answer) {
        if let Some(place @ None) = self.answers.get_mut(index) {
            (*place, self.open) = (Some(answer), self.open - 1);
        }
    }

    pub fn note_all(&mut self, indexes: impl IntoIterator<Item = usize>, answer: &Answer) {
        indexes.into_iter().for_each(|index| self.note(index, answer.clone()));
    }

    pub fn is_complete(&self) -> bool {
        self.open == 0
    }

    /// What was confirmed before a connection broke is not sent again. If nothing was, the whole send fails, so
    /// that the link can try a new connection.
    pub fn finish(self, outcome: Result<(), String>) -> Result<Vec<Answer>, String> {
        let rest = match outcome {
            Err(reason) if !self.answers.contains(&Some(Answer::Done)) => return Err(reason),
            Err(reason) => Answer::Down(reason),
            Ok(()) => Answer::Retry("the server's answer left this message out".to_owned()),
        };
        Ok(self.answers.into_iter().map(|answer| answer.unwrap_or_else(|| rest.clone())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_connection_keeps_what_was_confirmed() {
        let broken = || Err("cut".to_owned());
        assert_eq!(Tally::new(2).finish(broken()), Err("cut".to_owned()));
        let mut tally = Tally::new(2);
        tally.note_all([1, 1, 99], &Answer::Done);
        assert!(!tally.is_complete());
        assert_eq!(tally.finish(broken()).unwrap(), [Answer::Down("cut".to_owned()), Answer::Done]);
    }
}
