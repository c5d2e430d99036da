package scull.plan.classic;

import java.util.List;
import java.util.Set;
import scull.plan.Findings;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/**
 * Says why each parameter of a classic job lives where it does.
 *
 * @param remote the tables whose rows trainers pull
 */
record Reasons(Model model, JobSpec spec, Set<String> remote) {
  void give(List<Placement> placements, Findings findings) {
    for (Placement placement : placements) {
      String where = layout(placement) + "; " + dispatch();
      placement.update().parameters().forEach(name -> findings.because(name, where + copies(name)));
    }
    model.parameters().keySet().forEach(name -> findings.because(name, "no optimizer updates it"));
  }

  private static String layout(Placement placement) {
    return placement.isSliced()
        ? "it is cut by rows, to share its update among servers"
        : "it is whole" + placement.whyWhole().map(why -> ", because " + why).orElse("");
  }

  private String dispatch() {
    return switch (spec.classic().dispatch()) {
      case BYTES -> "the emptiest server takes each piece";
      case HASH -> "a hash of its name picks the server";
      case ROUND_ROBIN -> "the servers take pieces in turn";
    };
  }

  private String copies(String name) {
    Embedding table = model.embeddings().get(name);
    if (table == null) {
      return "";
    }
    if (remote.contains(name)) {
      return "; trainers pull only the rows of each batch";
    }
    return "; trainers hold all of it, because "
        + (spec.mode() == Mode.GEO
            ? "geo trainers train their own copies"
            : table.asksToBeRemote()
                ? "job.yaml says so, or a pull of float32 rows cannot serve all its uses"
                : "none of its lookups is marked is_sparse");
  }
}
