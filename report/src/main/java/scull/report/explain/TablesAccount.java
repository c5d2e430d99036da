package scull.report.explain;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.op.HotRows;
import scull.ir.op.RemoteOps;
import scull.ir.op.WeightTrade;
import scull.job.manifest.DenseEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.RoleEntry;
import scull.job.manifest.StoredJob;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.ServerShares.Group;
import scull.report.explain.ServerShares.Sparse;

/** The tables runtime, with whole trainers or with stages. */
final class TablesAccount implements RuntimeAccount {
  private static final Pattern LIMIT = Pattern.compile("-max_body_size=(\\d{1,18})");

  private static final long BRPC_DEFAULT_LIMIT = 64 << 20;

  private final StoredJob job;
  private final JobManifest.Tables manifest;
  private final Ledger ledger;
  private final Map<Integer, Sparse> sparse = new LinkedHashMap<>();
  private final Map<Integer, DenseEntry> dense = new LinkedHashMap<>();
  private final Set<String> remote = new HashSet<>();
  private final Set<String> parameters;
  private final List<Group> servers;
  private final List<Sizes> steps;

  TablesAccount(StoredJob job, JobManifest.Tables manifest, Batch batch, Ledger ledger) {
    this.job = job;
    this.manifest = manifest;
    this.ledger = ledger;
    manifest.sparse().stream().map(Sparse::of).forEach(table -> sparse.put(table.id(), table));
    manifest.dense().forEach(table -> dense.put(table.id(), table));
    this.parameters = manifest.common().parameters();
    sparse.values().stream()
        .filter(table -> table.holding().trainersPullRows())
        .forEach(table -> remote.add(table.name()));
    this.servers = ServerShares.groups(sparse.values(), job.servers());
    this.steps = manifest.roles().stream().map(role -> sizes(role, batch)).toList();
  }

  private Sizes sizes(RoleEntry role, Batch batch) {
    Program whole = job.main(role.folder());
    Map<String, Program> parts = new LinkedHashMap<>();
    if (manifest.pipeline().isPresent()) {
      manifest
          .pipeline()
          .get()
          .stages()
          .forEach(stage -> parts.put(stage.folder(), job.main(stage.folder())));
    } else {
      parts.put(role.folder(), whole);
    }
    return new Sizes(job.main(role.input()), whole, parts, batch);
  }

  @Override
  public List<Sizes> steps() {
    return steps;
  }

  @Override
  public long messageLimit() {
    Matcher flag = LIMIT.matcher(job.text("tables.pbtxt"));
    return flag.find() ? Long.parseLong(flag.group(1)) : BRPC_DEFAULT_LIMIT;
  }

  @Override
  public void record() {
    new TableServers(job, manifest.coordination(), sparse, dense, servers).record(ledger);
    if (manifest.pipeline().isPresent()) {
      new StageAccount(manifest.pipeline().get(), steps.get(0), ledger).record(this);
      return;
    }
    List<RoleEntry> roles = manifest.roles();
    if (roles.size() > 1) {
      ledger.assume(
          "Each program has a lane, though one process runs them all; the parameters that they share count in each.");
    }
    for (int i = 0; i < roles.size(); i++) {
      RoleEntry role = roles.get(i);
      Sizes step = steps.get(i);
      Program program = requireNonNull(step.parts().get(role.folder()));
      List<Holding> memory = new ArrayList<>(memory(step, program, manifest.threads()));
      if (job.isMode(Mode.GEO)) {
        memory.add(
            new Holding(
                "weights as last exchanged",
                List.of(),
                parameters.stream()
                    .sorted()
                    .filter(name -> !remote.contains(name))
                    .mapToDouble(step::bytes)
                    .sum()));
      }
      keptRows(program, step).ifPresent(memory::add);
      keptWeights(program, step).ifPresent(memory::add);
      ledger.add(
          new Lane(
              role.folder(),
              Lane.Kind.TRAINER,
              job.trainers(),
              "cpu",
              memory,
              Sections.of(program, step::source, Map.of())));
      traffic().record(role.folder(), role.wiring(), program, step);
      traffic().recordExchange(role, step);
    }
  }

  private Optional<Holding> keptRows(Program program, Sizes step) {
    List<String> names = new ArrayList<>();
    double bytes = 0;
    for (Op op : program.allOps().filter(each -> each.type().equals(HotRows.BORROW)).toList()) {
      Sparse table = requireNonNull(sparse.get(RemoteOps.tableId(op)));
      names.add(table.name());
      double rows = table.distinct(step.ids(table.name()) * HotRows.MOST_STEPS);
      bytes += rows * (double) HotRows.bytesOfRow(op, table.width());
    }
    if (names.isEmpty()) {
      return Optional.empty();
    }
    ledger.assume(
        "A hot row travels as if no trainer kept it, so its traffic is an upper bound. Most travel once for several steps.");
    return Optional.of(
        new Holding("hot rows", names, Math.min(bytes, (double) HotRows.MOST_BYTES)));
  }

  private Optional<Holding> keptWeights(Program program, Sizes step) {
    List<String> names =
        program
            .allOps()
            .filter(op -> op.type().equals(WeightTrade.TYPE))
            .flatMap(op -> op.inputNames().stream())
            .toList();
    if (names.isEmpty()) {
      return Optional.empty();
    }
    ledger.assume(
        "Dense weights travel as on a cluster. If all trainers are on one machine, they seldom go to the servers.");
    double bytes = names.stream().mapToDouble(step::bytes).sum();
    return Optional.of(new Holding("weights as last traded", List.of(), bytes));
  }

  List<Holding> memory(Sizes step, Program program, int copies) {
    return step.memory(program, parameters, remote, copies);
  }

  TablesTraffic traffic() {
    return new TablesTraffic(job, manifest, sparse, dense, servers, ledger);
  }
}
