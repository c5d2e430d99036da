package scull.job.manifest;

/** Which Scull this is. */
public final class Release {
  /** A test holds it to the version in pom.xml. */
  public static final String NAME = "scull 0.2.0";

  private Release() {}
}
