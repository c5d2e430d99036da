import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import scull.api.Scull;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.ScullException;
import scull.pir.lower.Rules;
import scull.plan.spec.Mode;

/** Prints the op types that have a rule. Then converts each model, and prints what a sync job of it says. */
final class ImportAll {
  public static void main(String[] arguments) throws Exception {
    System.out.println(String.join(" ", Rules.types()));
    for (Path model : Files.list(Path.of(arguments[0])).sorted().toList()) {
      List<Diagnostic> said;
      try {
        said = Scull.model(model).mode(Mode.SYNC).trainers(2).transpile().diagnostics();
        for (String name : List.of("main", "startup")) {
          Scull.write(Scull.read(model.resolve(name + ".json")), model.resolve(name + ".pb"));
        }
      } catch (ScullException e) {
        said = e.diagnostics();
      }
      System.out.println(
          model.getFileName()
              + "\t"
              + said.stream()
                  .filter(each -> each.level() != Level.NOTICE)
                  .map(each -> each.render().replace('\n', ' '))
                  .collect(Collectors.joining(" ")));
    }
  }
}
