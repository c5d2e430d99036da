package scull.ir.text;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.diagnostic.UsageException;

class SyntaxErrorTest {
  @Test
  void saysWhatWhereAndWhatToDo() {
    assertThatThrownBy(() -> TextForm.parse("\ufeff# net\r\nvar x: flaot32[1]\r\n", "net.scull"))
        .isInstanceOf(UsageException.class)
        .hasMessage(
            """
            error[text-syntax]: expected a type, but found "flaot32"
              at net.scull:2:8
              help: did you mean "float32"?\
            """);
  }

  /** A semicolon stands for a line break. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          scull 2;anything ? at all   | 1:7  | format version 2         | upgrade Scull
          scull 0;f()                 | 1:7  | a format version         | write scull 1
          scull 1                     | 2:1  | ends too early           | copy or write it again
          f();scull 1                 | 2:1  | a variable or an op      | scull 1 goes first
          block 0 {;f()               | 3:1  | closes block 0           | add the brace
          block 0 {;block 1 {         | 2:1  | a variable or an op      | close each block
          block 0 {};f()              | 2:1  | outside any block        | move it inside
          program {};f()              | 2:1  | nothing after            | move it inside
          block one {}                | 1:7  | a block number           | parent 0
          paddle_version 2.6.2        | 1:16 | a version                | 2006002
          f() g()                     | 1:5  | the end of the line      | a line of its own
          a = f                       | 1:6  | found the end of the line| X: a
          a f()                       | 1:3  | expected "="             | c = add(
          a = f(x)                    | 1:8  | expected ":"             | X: a
          f(X: a b)                   | 1:8  | "," or ")"               | Y: [b, c]
          f(X: é)                     | 1:6  | a variable name          | quote names
          f() {a: sum}                | 1:9  | a value                  | in quotes
          f() {a: []}                 | 1:9  | kind of the empty list   | int64[]
          f() {a: int64[1]}           | 1:15 | expected "]"             | [1L, 2L]
          f() {a: [1L, 2]}            | 1:14 | another int64 item       | one kind
          f() {a: [[1]]}              | 1:10 | a value                  | [1, 2]
          f() {a: 3000000000}         | 1:9  | fits in 32 bits          | suffix L
          f() {a: 9223372036854775808L} | 1:9 | fits in 64 bits         | smaller
          f() {a: 1e39}               | 1:9  | fits in a float32        | suffix d
          f() {a: nan(0x00000001)}    | 1:13 | the bits of a NaN        | write nan
          f() {a: "x}                 | 1:12 | starts in column 9       | close the string
          f() {a: "C:\\dir"}          | 1:12 | an escape                | four hex digits
          f() residue "*"             | 1:13 | base64                   | as it was printed
          var x: int64                | 1:13 | expected "["             | [-1, 8]
          var x: int64[1] persistent  | 1:17 | a flag                   | "persistable"
          var x: int64[1] feed !feed  | 1:23 | not yet stated           | remove one
          var x: int64[1] feed lod 1  | 1:22 | a flag                   | right after the shape
          """)
  void refuses(String text, String position, String problem, String remedy) {
    assertThatThrownBy(() -> TextForm.parse(text.replace(';', '\n') + "\n", "t"))
        .isInstanceOf(UsageException.class)
        .hasMessageContainingAll("at t:" + position + "\n", problem, remedy);
  }
}
