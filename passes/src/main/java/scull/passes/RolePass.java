package scull.passes;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import scull.ir.Api;
import scull.ir.diagnostic.Diagnostics;

/** A pass that rewrites each role by itself. */
@Api
public interface RolePass extends Pass {
  Role apply(Role role);

  @Override
  default ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
    return roles.stream().map(this::apply).collect(toImmutableList());
  }
}
