package scull.plan;

import com.google.common.collect.ImmutableMap;
import java.util.HashSet;
import java.util.Set;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.plan.model.Model;
import scull.plan.model.Parameter;

/** Tells of large weights that travel whole, though a step reads only some of their rows. */
final class SparseReads {
  private record Reader(String slot, String remedy) {}

  private static final String LOOK_UP =
      "look the rows up with a sparse embedding, so that only the batch's rows travel";
  private static final String SAMPLE =
      "look the target and the sampled classes up with a sparse embedding, and score those rows";
  private static final ImmutableMap<String, Reader> READERS =
      ImmutableMap.of(
          "fused_embedding_seq_pool",
          new Reader("W", "use a sparse embedding and then sequence_pool, which gives the same"),
          "nce",
          new Reader("Weight", SAMPLE),
          "hierarchical_sigmoid",
          new Reader("W", "look the nodes of each path up with a sparse embedding"),
          "pyramid_hash",
          new Reader("W", LOOK_UP),
          "gather",
          new Reader("X", LOOK_UP),
          "gather_nd",
          new Reader("X", LOOK_UP),
          "index_select",
          new Reader("X", LOOK_UP));

  private SparseReads() {}

  static void report(ProgramPlan program, Findings findings) {
    Model model = program.model();
    Dataflow flow = model.flow();
    Set<String> told = new HashSet<>();
    for (Parameter parameter : model.parameters().values()) {
      String name = parameter.name();
      long bytes = parameter.type().bytes().orElse(0);
      // The plan of a table that lookups read has said why it is dense.
      if (bytes < TablePlanner.LARGE_BYTES || model.embeddings().containsKey(name)) {
        continue;
      }
      for (int index : flow.readers(name)) {
        Op op = flow.op(index);
        Reader reader = READERS.get(op.type());
        if (reader != null && op.input(reader.slot()).contains(name) && told.add(name)) {
          findings.report(
              TablePlanner.KEPT_DENSE
                  .with(
                      name,
                      op.type() + " reads its rows, and servers give rows only to a plain lookup",
                      Wording.bytes(bytes),
                      parameter.isTrained() ? TablePlanner.traffic(program.mode()) : "",
                      reader.remedy())
                  .at(index, op));
        }
      }
    }
  }
}
