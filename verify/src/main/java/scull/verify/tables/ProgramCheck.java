package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableSet;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.op.FedIds;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.plan.facts.RowFormat;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
import scull.verify.step.Promises;
import scull.verify.step.Protocol;
import scull.verify.step.Reference;
import scull.verify.step.Report;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Terms;

/** Checks a lone program, such as a trainer from Paddle's own rewriter. */
public final class ProgramCheck {
  static final DiagnosticType SCALED =
      DiagnosticType.warning(
          "check-batch-factor",
          "Paddle multiplies these gradients by the batch size, and the servers' SGD and Adam do not undo that",
          "allow for it in the table's rate, or transpile the input with Scull");

  private static final ImmutableSet<String> OTHER_RUNTIMES =
      ImmutableSet.of(
          RpcOps.RECV,
          RpcOps.LISTEN,
          "pull_sparse",
          "pull_sparse_v2",
          "pull_box_sparse",
          "pull_gpups_sparse",
          "prefetch",
          Stages.SEND,
          Stages.LISTEN);

  private final Findings findings = new Findings();
  private final Programs program;
  private final boolean isTables;

  private ProgramCheck(Programs program) {
    this.program = program;
    boolean isClassic =
        program
            .main()
            .allOps()
            .anyMatch(
                op ->
                    !op.texts(RpcOps.ENDPOINT_MAP).isEmpty()
                        || !op.texts("table_names").isEmpty()
                        || op.type().equals(RpcOps.LISTEN));
    this.isTables =
        !isClassic && program.main().allOps().noneMatch(op -> OTHER_RUNTIMES.contains(op.type()));
    // Each release of the older runtime had attributes of its own, so its programs are let be.
    if (!isClassic) {
      Protocol.TABLES.check(program.mainFile(), program.main(), findings);
    }
  }

  public static Report check(Programs program) {
    ProgramCheck check = new ProgramCheck(program);
    check.run(new Side(new Terms(), name -> true), Set.of());
    return check.findings.finish(false);
  }

  public static Report check(Programs program, Programs input) {
    ProgramCheck check = new ProgramCheck(program);
    check.compare(input);
    return check.findings.finish(true);
  }

  @CanIgnoreReturnValue
  private LoneRules run(Side side, Set<String> feeds) {
    LoneRules rules = new LoneRules(program, side, feeds, isTables, findings);
    rules.machine.run(0);
    rules.pushes.stream()
        .filter(Push::scalesByBatch)
        .limit(1)
        .forEach(push -> findings.report(SCALED.with().at(push.site().describe())));
    return rules;
  }

  private void compare(Programs source) {
    Optional<String> loss =
        source.main().root().ops().stream()
            .filter(op -> op.role() == OpRole.LOSS)
            .flatMap(op -> op.outputNames().stream().limit(1))
            .findFirst();
    Set<String> names = source.names();
    Set<String> pulled =
        program
            .main()
            .allOps()
            .filter(op -> op.type().equals(RemoteOps.PULL))
            .map(RowOps::table)
            .collect(toImmutableSet());
    Reference input = new Reference(source, names, Promises.none(loss), pulled);
    Comparison comparison = new Comparison(input, findings);
    LoneRules rules = run(comparison.job(), Machine.feeds(source.main()));
    Optional<String> foreign =
        rules.sends.values().stream()
            .filter(
                sent -> !names.contains(sent.name()) && sent.value().isBinary("elementwise_sub"))
            .map(Deliveries.Sent::name)
            .findFirst();
    if (!isTables
        || foreign.isPresent()
        || program
            .main()
            .allOps()
            .anyMatch(
                op ->
                    op.attribute(SyncStep.SEGMENT).isPresent()
                        || FedIds.needsLauncher(op)
                        || new Lookup(op).padding() == RowFormat.SKIPPED_KEY)) {
      findings.unknown(
          program.mainFile(),
          "it is one role of a job, and makes sense only with the others; check the job's folder");
      return;
    }
    comparison.expectResults(List.of(rules.machine));
    // A test program is held only to the forward pass.
    if (program.main().allOps().anyMatch(ProgramCheck::trains)) {
      new LoneUpdates(comparison, rules, pulled).check();
    }
  }

  private static boolean trains(Op op) {
    return op.role().isBackward()
        || OpTraits.forwardType(op).isPresent()
        || Optimizer.of(op).isPresent();
  }
}
