//! The answers of one send, as they come in one by one.

use super::Answer;

pub struct SendAnswers {
    answers: Vec<Option<Answer>>,
    open: usize,
}

impl SendAnswers {
    pub fn new(messages: usize) -> Self {
        Self { answers: vec![None; messages], open: messages }
    }

    /// The first answer for a message stands. The index may come from the server, so any is taken.
    pub fn note(&mut self, index: usize, answer: Answer) {
        if let Some(place @ None) = self.answers.get_mut(index) {
            *place = Some(answer);
            self.open -= 1;
        }
    }

    pub fn note_all(&mut self, indexes: impl IntoIterator<Item = usize>, answer: &Answer) {
        indexes.into_iter().for_each(|index| self.note(index, answer.clone()));
    }

    pub fn is_complete(&self) -> bool {
        self.open == 0
    }

    pub fn is_open(&self, index: usize) -> bool {
        matches!(self.answers.get(index), Some(None))
    }

    /// The answers that came before a connection broke stand. If none came, the whole send fails, so that the link
    /// can try a new connection.
    pub fn finish(self, outcome: Result<(), Answer>) -> Result<Vec<Answer>, Answer> {
        let rest = match outcome {
            Err(answer) if self.open == self.answers.len() => return Err(answer),
            Err(answer) => answer,
            Ok(()) => Answer::Retry("the server's answer left this message out".to_owned()),
        };
        Ok(self.answers.into_iter().map(|answer| answer.unwrap_or_else(|| rest.clone())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::targets::Message;

    #[test]
    fn a_broken_connection_keeps_the_answers_that_came() {
        let cut = Answer::Retry("cut".to_owned());
        assert_eq!(SendAnswers::new(2).finish(Err(cut.clone())), Err(cut.clone()));
        for answer in [Answer::Done, Message::sample("a").unavailable("unbound".to_owned())] {
            let mut send_answers = SendAnswers::new(2);
            send_answers.note_all([1, 1, 99], &answer);
            assert!(!send_answers.is_complete());
            assert_eq!(send_answers.finish(Err(cut.clone())).unwrap(), [cut.clone(), answer]);
        }
    }
}
