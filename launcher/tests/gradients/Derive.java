import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import scull.api.CheckedJob;
import scull.api.Scull;
import scull.ir.Program;
import scull.ir.diagnostic.ScullException;
import scull.plan.spec.Mode;
import scull.plan.yaml.JobYaml;
import scull.train.TrainingStep;
import scull.train.gradient.Rules;

/**
 * Prints the op types that have a gradient rule. Then it takes each folder in a list, strips the
 * gradient and update ops from its program, and derives them again by its job.yaml. It writes the
 * result to derived/, or else why not to refused.txt. With a second argument it also transpiles
 * both programs, to job/ and derived/job/, and writes their verdicts beside those.
 */
final class Derive {
  public static void main(String[] arguments) throws Exception {
    System.out.println(String.join(" ", Rules.types()));
    for (String line : Files.readAllLines(Path.of(arguments[0]))) {
      Path folder = Path.of(line);
      Path derived = Files.createDirectories(folder.resolve("derived"));
      var spec = JobYaml.read(folder.resolve("job.yaml")).build();
      Program main = Scull.read(folder.resolve("main.pb"));
      Program startup = Scull.read(folder.resolve("startup.pb"));
      Program forward =
          main.mapOps(op -> op.role().isBackward() || op.role().isUpdate() ? List.of() : List.of(op));
      try {
        TrainingStep step =
            TrainingStep.derive(forward, startup, spec.loss().get(), spec.optimizer().get());
        Scull.write(step.main(), derived.resolve("main.pb"));
        Scull.write(step.startup(), derived.resolve("startup.pb"));
        if (arguments.length > 1) {
          judge(main, startup, spec.feeds(), folder);
          judge(step.main(), step.startup(), spec.feeds(), derived);
        }
      } catch (ScullException refusal) {
        Files.writeString(folder.resolve("refused.txt"), refusal.getMessage());
      }
    }
  }

  private static void judge(Program main, Program startup, List<String> feeds, Path folder)
      throws Exception {
    String verdicts;
    try {
      CheckedJob job =
          Scull.model(main, startup)
              .feeds(feeds.toArray(String[]::new))
              .mode(Mode.SYNC)
              .trainers(2)
              .transpile();
      job.write(folder.resolve("job"));
      verdicts =
          job.verdicts().stream()
              .map(each -> each.parameter() + " " + each.fidelity() + " " + each.home() + "\n")
              .sorted()
              .collect(Collectors.joining());
    } catch (ScullException refusal) {
      verdicts = "refused: " + refusal.diagnostics().stream().map(each -> each.code()).toList();
    }
    Files.writeString(folder.resolve("verdicts.txt"), verdicts);
  }
}
