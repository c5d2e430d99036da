package scull.passes;

import scull.plan.spec.Speedup;

/** A pass that only makes a job faster. job.yaml can turn it off, and explain lists it. */
public interface SpeedPass extends RolePass {
  /** Its switch, whose label is the name of the pass. */
  Speedup speedup();

  /** What a step is spared, in a few words. It is asked only if the pass has changed the role. */
  String saving(Role before, Role after);
}
