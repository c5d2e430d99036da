package scull.passes;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import scull.ir.Api;
import scull.ir.diagnostic.Diagnostics;

/** A pass that rewrites each role by itself. */
@Api
public interface RolePass extends Pass {
  Role apply(Role role);

  @Override
  default ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
    return roles.stream()
        .map(role -> requireNonNull(apply(role), "a pass returned null, and not a role"))
        .collect(toImmutableList());
  }
}
