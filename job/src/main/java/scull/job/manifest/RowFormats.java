package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import java.util.Map;
import scull.ir.limit.Limit;
import scull.ir.op.OptimizerState;
import scull.ir.op.RowStart;
import scull.job.json.Fields;
import scull.plan.facts.Counting;
import scull.plan.facts.RowFormat;

/** Reads and writes the {@code format} of a table whose rows hold their optimizer's state. */
final class RowFormats {
  private RowFormats() {}

  static RowFormat read(Fields fields, int width) {
    RowFormat format =
        new RowFormat(
            start(fields.object("start")),
            fields.integer("seed"),
            fields.each(
                "state",
                state ->
                    new RowFormat.State(
                        state.index("program"),
                        state.text("slot"),
                        state.text("variable"),
                        state.number("initial"))),
            fields.each(
                "powers",
                power -> new OptimizerState.Power(power.text("variable"), power.number("base"))),
            fields.constant("catch_up", RowFormat.CatchUp.class),
            fields.texts("probes"),
            counting(fields.object("counting")));
    int probes = format.catchUp() == RowFormat.CatchUp.NONE ? 0 : 1 + format.state().size();
    if (format.probes().size() != probes) {
      throw fields.wrong("probes", "a list of " + probes);
    }
    if (format.counting().asColumns() && width <= Counting.COLUMNS) {
      throw fields.wrong("counting", "without columns, in so narrow a table");
    }
    Limit.ROW_WIDTH.require(format.storedWidth(width), fields.file());
    return format;
  }

  private static Counting counting(Fields counting) {
    return new Counting(
        counting.flag("as_columns"), counting.index("least_shows"), counting.number("chance"));
  }

  static RowStart start(Fields start) {
    return new RowStart(
        start.constant("kind", RowStart.Kind.class),
        start.number("center"),
        start.number("spread"));
  }

  static Map<String, Object> json(RowFormat format) {
    RowStart start = format.start();
    Counting counting = format.counting();
    return object(
        "start",
        object("kind", start.kind(), "center", start.center(), "spread", start.spread()),
        "seed",
        format.seed(),
        "state",
        Lists.transform(
            format.state(),
            state ->
                object(
                    "program", state.program(),
                    "slot", state.slot(),
                    "variable", state.variable(),
                    "initial", state.initial())),
        "powers",
        Lists.transform(
            format.powers(), power -> object("variable", power.variable(), "base", power.base())),
        "catch_up",
        format.catchUp(),
        "probes",
        format.probes(),
        "counting",
        object(
            "as_columns",
            counting.asColumns(),
            "least_shows",
            counting.leastShows(),
            "chance",
            counting.chance()));
  }
}
