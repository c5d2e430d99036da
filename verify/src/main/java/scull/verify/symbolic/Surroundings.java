package scull.verify.symbolic;

/** What lies outside a program: the values that it starts with, and whatever it talks to. */
public interface Surroundings {
  /** The value of a variable that no op has written yet. */
  Term entry(String name);

  /** Runs an op that has a meaning of its own here, and says whether it did. */
  default boolean runs(Machine machine, Site site) {
    return false;
  }

  /** Sees each value that an op reads. */
  default void reads(Site site, String name, Term value) {}

  /** Sees each value that an op writes, and gives the one to keep. */
  default Term writes(Site site, String name, Term value) {
    return value;
  }
}
