package scull.plan.model;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.ir.op.DataOps;
import scull.plan.spec.JobSpec;

/** Finds a program's feeds, and the range of ids that each may hold. */
final class Feeds {
  static final DiagnosticType MISSING =
      DiagnosticType.error(
          "feed-missing",
          "the program reads %s from the data, but the list of feeds leaves that out",
          "list every slot, in the order of the data's columns");
  static final DiagnosticType NOT_A_FEED =
      DiagnosticType.error(
          "not-a-feed",
          "\"%s\" cannot be a feed: %s",
          "list each of the program's inputs once; scull inspect shows them");

  private Feeds() {}

  /**
   * Marks the listed feeds, and takes readers out, since the launcher supplies the data. Programs
   * from before Paddle 1.6 mark no feed, so there, every input is one.
   */
  static Program marked(Program saved, List<String> order) {
    Program program = DataOps.remove(saved);
    Dataflow flow = Dataflow.of(program);
    Set<String> listed = new HashSet<>(order);
    boolean marksNone = program.root().vars().stream().noneMatch(var -> var.is(Var.Flag.FEED));
    Predicate<Var> lacksMark =
        var ->
            !var.is(Var.Flag.FEED)
                && isInput(flow, var)
                && (listed.contains(var.name()) || (marksNone && isReadForward(flow, var.name())));
    return program.withRootVars(
        Lists.transform(
            program.root().vars(),
            var -> lacksMark.test(var) ? var.with(Var.Flag.FEED, true) : var));
  }

  private static boolean isInput(Dataflow flow, Var var) {
    return !var.persistable()
        && var.type().kind() == VarType.Kind.LOD_TENSOR
        && var.tensor().isPresent()
        && flow.writers(var.name()).isEmpty();
  }

  private static boolean isReadForward(Dataflow flow, String name) {
    return flow.entryReaders(name).stream().anyMatch(op -> !flow.op(op).role().isBackward());
  }

  static ImmutableList<Feed> describe(
      Dataflow flow,
      List<String> order,
      Map<String, Embedding> embeddings,
      JobSpec spec,
      Diagnostics diagnostics) {
    List<String> read =
        flow.program().root().vars().stream()
            .filter(
                var ->
                    var.is(Var.Flag.FEED)
                        && var.tensor().isPresent()
                        && isReadForward(flow, var.name()))
            .map(Var::name)
            .toList();
    Set<String> names = new LinkedHashSet<>();
    for (String name : order.isEmpty() ? read : order) {
      if (flow.var(name)
          .filter(var -> var.is(Var.Flag.FEED) && var.tensor().isPresent())
          .isEmpty()) {
        diagnostics.report(
            NOT_A_FEED.with(name, "the program computes or stores it").at(spec.location("feeds")));
      } else if (!names.add(name)) {
        diagnostics.report(NOT_A_FEED.with(name, "it is listed twice").at(spec.location("feeds")));
      }
    }
    List<String> missing = read.stream().filter(name -> !names.contains(name)).toList();
    if (!missing.isEmpty()) {
      diagnostics.report(MISSING.with(Wording.list(missing)).at(spec.location("feeds")));
    }
    Map<String, Long> limits = ranges(flow, table -> table.isBounded(spec), false, embeddings);
    Map<String, Long> rows = ranges(flow, table -> true, true, embeddings);
    return names.stream()
        .map(
            name ->
                new Feed(
                    name,
                    flow.tensor(name).orElseThrow(),
                    optional(limits.get(name)),
                    optional(rows.get(name))))
        .collect(toImmutableList());
  }

  /**
   * Carries each table's number of rows back from its lookups to the variables that hold the ids.
   */
  static Map<String, Long> ranges(
      Dataflow flow,
      Predicate<Embedding> counts,
      boolean partly,
      Map<String, Embedding> embeddings) {
    return IdFlow.back(
        flow,
        partly,
        lookup ->
            Optional.ofNullable(embeddings.get(lookup.table()))
                .filter(table -> table.rows() > 0 && counts.test(table))
                .map(Embedding::rows),
        Math::min);
  }

  private static OptionalLong optional(@Nullable Long value) {
    return value == null ? OptionalLong.empty() : OptionalLong.of(value);
  }
}
