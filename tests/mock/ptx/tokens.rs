//! Cutting PTX into tokens. A dot starts a new one, so `ld.global` and `%tid.x` are two each.

use super::Result;

pub struct Tokens<'a> {
    source: &'a str,
    /// The next token, which is empty at the end, and where it starts.
    next: &'a str,
    at: usize,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        let end = match text.as_bytes() {
            [b'/', b'/', ..] => "\n",
            [b'/', b'*', ..] => "*/",
            _ => return text,
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

fn token_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let run = |goes_on: &dyn Fn(usize) -> bool| {
        (1..bytes.len()).find(|&i| !goes_on(i)).unwrap_or(bytes.len())
    };
    match *bytes {
        [] => 0,
        [b'"', ..] => text[1..].find('"').map_or(text.len(), |len| len + 2),
        [b'.', ..] => run(&|i| is_word(bytes[i]) || bytes[i] == b':'),
        [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D', ..] => run(&|i| is_word(bytes[i])),
        [b'0'..=b'9', ..] => run(&|i| {
            let is_exponent_sign = matches!(bytes[i - 1..=i], [b'e' | b'E', b'+' | b'-']);
            is_word(bytes[i]) || bytes[i] == b'.' || is_exponent_sign
        }),
        [first, ..] if is_word(first) => run(&|i| is_word(bytes[i])),
        _ => text.ceil_char_boundary(1),
    }
}

/// The statement that starts at `offset`, for a message.
pub fn quote(source: &str, offset: usize) -> String {
    let line = source[..offset].matches('\n').count() + 1;
    format!("`{}` at line {line}", source[offset..].split([';', '\n']).next().unwrap_or(""))
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut this = Self { source, next: "", at: 0 };
        this.take();
        this
    }

    fn seek(&mut self, offset: usize) {
        let rest = skip_blanks(&self.source[offset..]);
        (self.next, self.at) = (&rest[..token_len(rest)], self.source.len() - rest.len());
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.next;
        self.seek(self.at + token.len());
        token
    }

    pub fn take_if(&mut self, token: &str) -> bool {
        let found = self.next == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result {
        if self.take_if(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub fn unexpected(&self, wanted: &str) -> String {
        format!("expected {wanted}, and found `{}`", self.next)
    }

    /// Skips the text up to the next `end`, and that too.
    pub fn skip_past(&mut self, end: char) {
        let found = self.source[self.at..].find(end);
        self.seek(found.map_or(self.source.len(), |len| self.at + len + 1));
    }

    pub fn at_name(&self) -> bool {
        self.next.bytes().next().is_some_and(|first| is_word(first) && !first.is_ascii_digit())
    }

    pub fn name(&mut self) -> Result<&'a str> {
        if self.at_name() { Ok(self.take()) } else { Err(self.unexpected("a name")) }
    }

    pub fn literal(&mut self) -> Result<Literal> {
        let negative = self.take_if("-");
        let literal = Literal::parse(self.next).ok_or_else(|| self.unexpected("a number"))?;
        self.take();
        Ok(match literal {
            _ if !negative => literal,
            Literal::Integer(value) => Literal::Integer(value.wrapping_neg()),
            Literal::Single(value) => Literal::Single(-value),
            Literal::Double(value) => Literal::Double(-value),
        })
    }

    pub fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(value) => Ok(value),
            _ => Err("expected an integer, and found a float".into()),
        }
    }

    /// The `+8`, `+-8` or `-8` after a name, or 0.
    pub fn displacement(&mut self) -> Result<u64> {
        if self.take_if("+") || self.next == "-" { self.integer() } else { Ok(0) }
    }
}

#[derive(Clone, Copy)]
pub enum Literal {
    Integer(u64),
    Single(f32),
    Double(f64),
}

impl Literal {
    fn parse(token: &str) -> Option<Self> {
        let digits =
            |from, radix| u64::from_str_radix(token[from..].trim_end_matches('U'), radix).ok();
        match token.as_bytes() {
            [b'0', b'f' | b'F', ..] => Some(Self::Single(f32::from_bits(digits(2, 16)? as u32))),
            [b'0', b'd' | b'D', ..] => Some(Self::Double(f64::from_bits(digits(2, 16)?))),
            [b'0', b'x' | b'X', ..] => digits(2, 16).map(Self::Integer),
            [b'0', b'b' | b'B', ..] => digits(2, 2).map(Self::Integer),
            [b'0'..=b'9', ..] if token.contains(['.', 'e', 'E']) => {
                token.parse().ok().map(Self::Double)
            }
            [b'0', ..] => digits(0, 8).map(Self::Integer),
            _ => digits(0, 10).map(Self::Integer),
        }
    }
}
