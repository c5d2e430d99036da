package scull.cli.fuzz;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.List;
import scull.ir.OpRole;
import scull.ir.testing.Fixtures;
import scull.job.Sources;
import scull.plan.model.Source;

/**
 * Models of launcher/tests/training_models.py, as Paddle 2.6.2 saved them. The kept inputs are
 * edits of these very files, so neither they nor their order may change.
 */
final class Models {
  static final ImmutableList<String> NAMES =
      ImmutableList.of(
          "ctr",
          "branching",
          "merged_gradients",
          "counted_rate",
          "clipped_and_decayed",
          "shows_and_clicks",
          "normalised",
          "awkward_ids");

  private static final ImmutableMap<String, Source> BY_NAME = Maps.toMap(NAMES, Models::read);

  private Models() {}

  static Source named(String name) {
    return BY_NAME.get(name);
  }

  /** Without its gradient and update ops. */
  static Source forward(Source source) {
    return new Source(
        source.name(),
        source
            .main()
            .mapOps(op -> op.role().isBackward() || op.role().isUpdate() ? List.of() : List.of(op)),
        source.startup(),
        source
            .main()
            .allOps()
            .filter(op -> op.role() == OpRole.LOSS)
            .flatMap(op -> op.outputNames().stream())
            .findFirst(),
        source.feeds(),
        source.fetches(),
        source.scheduler());
  }

  private static Source read(String name) {
    return Sources.read(
        name.equals("ctr")
            ? Bench.released("tables/input")
            : Fixtures.project("cli/src/test/resources/fuzz/models").resolve(name));
  }
}
