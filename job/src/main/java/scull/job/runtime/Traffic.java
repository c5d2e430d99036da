package scull.job.runtime;

import java.util.List;
import scull.ir.op.HotRows;
import scull.ir.op.RemoteOps;
import scull.passes.Role;

/**
 * The ops through which a trainer talks to the servers in one step.
 *
 * @param description such as {@code 1 pull, 1 push and 1 send}
 */
public record Traffic(long pulls, long pushes, long sends, String description) {
  /** The ops of one type in these roles' main programs. */
  public static long count(List<Role> roles, String type) {
    return roles.stream()
        .flatMap(role -> role.main().allOps())
        .map(HotRows::asRemote)
        .filter(op -> op.type().equals(type) && !RemoteOps.makesRows(op))
        .count();
  }
}
