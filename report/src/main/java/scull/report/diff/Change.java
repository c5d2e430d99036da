package scull.report.diff;

import com.google.common.collect.ImmutableList;
import java.util.Optional;

/**
 * One difference between A and B.
 *
 * @param file the part of a folder, such as {@code trainer/main.pb}; empty for lone programs
 * @param name a variable's name, a setting's path, or an op's outputs and type
 * @param before where it is in A, or its value there
 * @param after the same for B
 */
public record Change(
    String file,
    Kind kind,
    Subject subject,
    String name,
    Optional<String> before,
    Optional<String> after,
    ImmutableList<Field> fields) {
  /** What happened on the way from A to B. */
  public enum Kind {
    REMOVED,
    ADDED,
    CHANGED,
    MOVED
  }

  /** What it happened to. */
  public enum Subject {
    FILE,
    SETTING,
    PROGRAM,
    BLOCK,
    VAR,
    OP
  }

  /** A slot, attribute or property, with its value on each side that has it. */
  public record Field(String name, Optional<String> before, Optional<String> after) {}

  /** A removal, an addition or a change, according to the sides that have it. */
  static Change of(
      String file,
      Subject subject,
      String name,
      Optional<String> before,
      Optional<String> after,
      ImmutableList<Field> fields) {
    Kind kind = before.isEmpty() ? Kind.ADDED : after.isEmpty() ? Kind.REMOVED : Kind.CHANGED;
    return new Change(file, kind, subject, name, before, after, fields);
  }
}
