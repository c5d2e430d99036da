import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.TreeSet;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.BatchAnalysis;
import scull.serialization.program.ProgramFiles;

/** Prints the op types that have a rule, and then what Scull claims of each loss in a list. */
final class Claims {
  public static void main(String[] arguments) throws Exception {
    System.out.println(String.join(" ", BatchAnalysis.knownTypes()));
    for (String line : Files.readAllLines(Path.of(arguments[0]))) {
      List<String> words = List.of(line.split("\t"));
      Dataflow flow = Dataflow.of(ProgramFiles.read(Path.of(words.get(0))));
      for (String loss : words.subList(1, words.size())) {
        BatchAnalysis found = BatchAnalysis.of(flow, List.of(loss));
        String adds = found.summed().isEmpty() ? "mean" : "sum";
        String claim = found.cause().isEmpty() ? adds : found.totals().isEmpty() ? "tied" : "totals";
        TreeSet<String> types = new TreeSet<>();
        flow.sourcesOf(loss).forEach(op -> types.add(flow.op(op).type()));
        flow.program().blocks().stream()
            .skip(1)
            .forEach(block -> block.ops().forEach(op -> types.add(op.type())));
        String why = found.cause().map(at -> flow.op(at.op()).type() + " " + at.how()).orElse("");
        System.out.println(claim + "\t" + why + "\t" + String.join(" ", types));
      }
    }
  }
}
