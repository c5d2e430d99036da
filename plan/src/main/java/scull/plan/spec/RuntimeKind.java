package scull.plan.spec;

import com.google.common.base.Ascii;
import scull.ir.Api;

/** The kind of server that a job runs on. */
@Api
public enum RuntimeKind {
  /** Paddle 2.6.2 or 3.0.0: C++ tables, made from a description. */
  TABLES,
  /** Paddle 1.8.5: a program that runs the user's own optimizer ops. */
  CLASSIC;

  /** The spelling on the command line and in files. */
  public String label() {
    return Ascii.toLowerCase(name());
  }
}
