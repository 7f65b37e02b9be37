// Reads valid JSON in place, since AssemblyScript has no JSON of its own.

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const SPACE = 0x20;

function opens(code: i32): bool {
  return code == 0x7b || code == 0x5b;
}

function closes(code: i32): bool {
  return code == 0x7d || code == 0x5d;
}

/** A value inside a JSON text. */
export class Value {
  constructor(
    private text: string,
    private start: i32 = 0,
  ) {
    while (text.charCodeAt(this.start) <= SPACE) this.start++;
  }

  /** The first item of an array, or the first name of an object. */
  first(): Value | null {
    if (!opens(this.text.charCodeAt(this.start))) return null;
    const first = new Value(this.text, this.start + 1);
    return closes(this.text.charCodeAt(first.start)) ? null : first;
  }

  /** What follows in the container: the next item, or after a name its value. */
  next(): Value | null {
    let at = this.end();
    while (this.text.charCodeAt(at) <= SPACE) at++;
    const code = this.text.charCodeAt(at);
    return code == COMMA || code == COLON ? new Value(this.text, at + 1) : null;
  }

  /** The value of this object's member. */
  get(wanted: string): Value | null {
    let name = this.first();
    while (name) {
      const value = name.next()!;
      if (name.string() == wanted) return value;
      name = value.next();
    }
    return null;
  }

  /** The value as it is written. */
  source(): string {
    return this.text.substring(this.start, this.end());
  }

  /** This string, with its escapes undone. */
  string(): string {
    const inner = this.text.substring(this.start + 1, this.end() - 1);
    if (!inner.includes("\\")) return inner;
    const units = new Array<i32>();
    for (let at = 0; at < inner.length; at++) {
      let unit = inner.charCodeAt(at);
      if (unit == BACKSLASH) {
        const letter = inner.charAt(++at);
        if (letter == "u") {
          unit = i32.parse(inner.substr(at + 1, 4), 16);
          at += 4;
        } else {
          unit = '\b\f\n\r\t"\\/'.charCodeAt('bfnrt"\\/'.indexOf(letter));
        }
      }
      units.push(unit);
    }
    return String.fromCharCodes(units);
  }

  private end(): i32 {
    const text = this.text;
    let at = this.start;
    let depth = 0;
    do {
      let code = text.charCodeAt(at++);
      if (code == QUOTE) {
        while ((code = text.charCodeAt(at++)) != QUOTE) if (code == BACKSLASH) at++;
      } else if (opens(code)) {
        depth++;
      } else if (closes(code)) {
        depth--;
      } else if (depth == 0) {
        while ((code = text.charCodeAt(at)) > SPACE && code != COMMA && !closes(code)) at++;
      }
    } while (depth > 0);
    return at;
  }
}

/** Writes a string as JSON. */
export function quote(text: string): string {
  const units = [QUOTE];
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit < SPACE || unit == QUOTE || unit == BACKSLASH) {
      const escape = "\\u" + unit.toString(16).padStart(4, "0");
      for (let index = 0; index < escape.length; index++) units.push(escape.charCodeAt(index));
    } else {
      units.push(unit);
    }
  }
  units.push(QUOTE);
  return String.fromCharCodes(units);
}
