package scull.ir;

/** A named constant of an op or a variable. */
public record Attribute(String name, Value value, Residue residue) {
  public static Attribute of(String name, Value value) {
    return new Attribute(name, value, Residue.NONE);
  }
}
