package scull.report.explain;

import com.google.common.collect.Multimaps;
import java.util.List;
import java.util.function.Function;
import scull.ir.diagnostic.Wording;
import scull.report.explain.Explanation.Lookups;
import scull.report.explain.Explanation.Parameter;
import scull.report.explain.Explanation.Table;

/** Lets rows that differ only in their names share one, for the text and the page alike. */
public final class Folding {
  private static final int MOST_ROWS = 12;

  /** One of the rows, with the names of all. */
  public record Row<T>(T first, List<String> names) {}

  private Folding() {}

  /** When there are many homes, those of one kind go together. */
  public static List<Row<Parameter>> parameters(Explanation job) {
    boolean many = job.parameters().stream().map(Parameter::home).distinct().count() > MOST_ROWS;
    return fold(
        job.parameters().stream()
            .map(
                p ->
                    many
                        ? new Parameter(
                            p.name(),
                            p.homeKind(),
                            p.homeKind(),
                            p.reason(),
                            p.verdict(),
                            p.differences())
                        : p)
            .toList(),
        Parameter::name,
        p -> List.of(p.home(), p.reason(), p.verdict(), p.differences()));
  }

  public static List<Row<Table>> tables(Explanation job) {
    return fold(job.tables(), Table::name, t -> List.of(t.kind(), t.layout(), t.rule(), t.bytes()));
  }

  public static List<Row<Lookups>> lookups(Explanation job) {
    return fold(job.lookups(), Lookups::table, l -> List.of(l.lookups(), l.pulls(), l.reasons()));
  }

  public static String bytes(double estimate) {
    return Wording.bytes(Math.round(estimate));
  }

  /** Such as {@code tables runtime, async, 2 servers, 1 trainer, batches of 32}. */
  public static String shape(Explanation job) {
    return String.join(
        ", ",
        job.runtime() + " runtime",
        job.mode(),
        Wording.count(job.servers(), "server"),
        Wording.count(job.trainers(), "trainer"),
        "batches of " + job.batch().size());
  }

  /** Such as {@code 26 lookups in 1 pull}. */
  public static String pulls(Lookups lookups) {
    return Wording.count(lookups.lookups(), "lookup")
        + (lookups.pulls() == 0 ? ", no pull" : " in " + Wording.count(lookups.pulls(), "pull"));
  }

  private static <T> List<Row<T>> fold(
      List<T> items, Function<T, String> name, Function<T, Object> likeness) {
    return Multimaps.index(items, likeness::apply).asMap().values().stream()
        .map(alike -> new Row<>(alike.iterator().next(), alike.stream().map(name).toList()))
        .toList();
  }
}
