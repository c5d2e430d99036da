package scull.ir.text;

import scull.ir.Op;
import scull.ir.Program;

/**
 * Scull's compact text form of a program, which parses back to an equal program.
 *
 * <pre>
 * var x: int64[-1, 1] lod 1 feed
 * var emb: float32[100, 8] persistable parameter
 * a = lookup_table(Ids: x, W: emb) {padding_idx: -1L, is_sparse: true}
 * </pre>
 *
 * docs/text-form.md has the grammar.
 */
public final class TextForm {
  /** The format version that is printed, and the newest that is read. */
  static final int VERSION = 1;

  private TextForm() {}

  /** A whole file, from the version line to the final line break. */
  public static String print(Program program) {
    return new ProgramPrinter().program(program).toString();
  }

  /** One line, without a line break. */
  public static String print(Op op) {
    return new ProgramPrinter().op(op).toString();
  }

  /**
   * Reads a printed file or the short form. Only the syntax is checked, so names need not be
   * declared. A text with no statement is the empty program.
   *
   * @param sourceName what messages call the text, such as its file name
   * @throws scull.ir.diagnostic.UsageException if the text is malformed, cut off or too new
   */
  public static Program parse(String text, String sourceName) {
    return new ProgramParser(new Cursor(text, sourceName)).program();
  }

  /** Whether the text opens like this form, rather than like protobuf text or anything else. */
  public static boolean looksLikeTextForm(String text) {
    return Opening.isTextForm(text);
  }
}
