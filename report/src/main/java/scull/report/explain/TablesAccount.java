package scull.report.explain;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.ir.Program;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.ServerShares.Group;
import scull.report.explain.ServerShares.Sparse;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;
import scull.serialization.files.InputFiles;

/** The tables runtime, with whole trainers or with stages. */
final class TablesAccount implements RuntimeAccount {
  private static final Pattern LIMIT = Pattern.compile("-max_body_size=(\\d{1,18})");

  private static final long BRPC_DEFAULT_LIMIT = 64 << 20;

  private final SavedJob job;
  private final Node manifest;
  private final Ledger ledger;
  private final Map<Long, Sparse> sparse = new LinkedHashMap<>();
  private final Map<Long, Node> dense = new LinkedHashMap<>();
  private final Set<String> remote = new HashSet<>();
  private final Set<String> parameters = new HashSet<>();
  private final List<Group> servers;
  private final List<Sizes> steps;

  TablesAccount(SavedJob job, Batch batch, Ledger ledger) {
    this.job = job;
    this.manifest = job.manifest();
    this.ledger = ledger;
    manifest.items("sparse_tables").stream()
        .map(Sparse::of)
        .forEach(table -> sparse.put(table.id(), table));
    manifest.items("dense_tables").forEach(table -> dense.put(table.number("id"), table));
    manifest.items("verdicts").forEach(verdict -> parameters.add(verdict.text("parameter")));
    sparse.values().stream()
        .filter(table -> table.holding().trainersPullRows())
        .forEach(table -> remote.add(table.name()));
    this.servers = ServerShares.groups(sparse.values(), job.servers());
    manifest.first("roles");
    this.steps = manifest.items("roles").stream().map(role -> sizes(role, batch)).toList();
  }

  private Sizes sizes(Node role, Batch batch) {
    Program whole = job.main(role.get("folder"));
    Map<String, Program> parts = new LinkedHashMap<>();
    if (manifest.has("heter")) {
      manifest
          .get("heter")
          .items("stages")
          .forEach(stage -> parts.put(stage.text("folder"), job.main(stage.get("folder"))));
    } else {
      parts.put(role.text("folder"), whole);
    }
    return new Sizes(job.main(role.get("input")), whole, parts, batch);
  }

  @Override
  public List<Sizes> steps() {
    return steps;
  }

  @Override
  public long messageLimit() {
    Matcher flag =
        LIMIT.matcher(
            new String(InputFiles.readDescription(job.folder().resolve("tables.pbtxt")), UTF_8));
    return flag.find() ? Long.parseLong(flag.group(1)) : BRPC_DEFAULT_LIMIT;
  }

  @Override
  public void record() {
    new TableServers(job, sparse, dense, servers).record(ledger);
    if (manifest.has("heter")) {
      new StageAccount(job, steps.get(0), ledger).record(this);
      return;
    }
    List<Node> roles = manifest.items("roles");
    if (roles.size() > 1) {
      ledger.assume(
          "Each program has a lane, though one process runs them all; the parameters that they share count in each.");
    }
    for (int i = 0; i < roles.size(); i++) {
      Node role = roles.get(i);
      Sizes step = steps.get(i);
      Program program = requireNonNull(step.parts().get(role.text("folder")));
      List<Holding> memory = new ArrayList<>(memory(step, program, manifest.count("threads")));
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
      ledger.add(
          new Lane(
              role.text("folder"),
              Lane.Kind.TRAINER,
              job.trainers(),
              "cpu",
              memory,
              Sections.of(program, step::source, Map.of())));
      traffic().record(role, program, step);
      traffic().recordExchange(role, step);
    }
  }

  List<Holding> memory(Sizes step, Program program, int copies) {
    return step.memory(program, parameters, remote, copies);
  }

  TablesTraffic traffic() {
    return new TablesTraffic(job, sparse, dense, servers, ledger);
  }
}
