package scull.passes;

import com.google.common.base.CaseFormat;
import com.google.common.collect.ImmutableList;
import scull.ir.Api;
import scull.ir.diagnostic.Diagnostics;

/** One rewrite of a job's roles. A pass holds no state, and gives the same result every time. */
@Api
public interface Pass {
  ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics);

  /** The name on the command line: {@code fuse-lookups} for the class {@code FuseLookups}. */
  default String name() {
    return nameOf(getClass());
  }

  static String nameOf(Class<?> type) {
    return CaseFormat.UPPER_CAMEL.to(CaseFormat.LOWER_HYPHEN, type.getSimpleName());
  }
}
