package scull.verify.symbolic;

import com.google.common.collect.ImmutableSet;
import java.util.Map;
import java.util.TreeMap;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Value;
import scull.ir.op.Batched;
import scull.ir.op.OverTrainers;
import scull.ir.op.Pull;

/** Tells the attributes that bear on an op's results from those that only annotate it. */
public final class Attributes {
  private static final ImmutableSet<String> NOTES =
      ImmutableSet.of(
          OpRole.ATTRIBUTE,
          Op.ROLE_VARS,
          Op.CALL_STACK,
          Op.DEVICE,
          "op_namescope",
          "skip_eager_deletion_vars",
          "with_quant_attr",
          "scull_segment",
          Batched.ATTRIBUTE,
          OverTrainers.UNLESS_EMPTY,
          "pipeline_stage",
          "pipeline_reason");

  private Attributes() {}

  public static boolean isNote(String name) {
    return NOTES.contains(name) || Pull.NOTES.contains(name);
  }

  /** Whether two ops compute the same from the same inputs. */
  public static boolean areAlike(Op some, Op other) {
    return some.type().equals(other.type()) && meaningful(some).equals(meaningful(other));
  }

  /** Blocks and variables that attributes name are left out, since their contents count. */
  static Map<String, Value> meaningful(Op op) {
    Map<String, Value> found = new TreeMap<>();
    for (Attribute attribute : op.attributes()) {
      Value value = attribute.value();
      if (value instanceof Value.BlockRef
          || value instanceof Value.BlockRefs
          || value instanceof Value.VarRef
          || value instanceof Value.VarRefs) {
        found.put(attribute.name(), new Value.Unrecognized());
      } else if (!isNote(attribute.name())) {
        found.put(attribute.name(), value);
      }
    }
    return found;
  }
}
