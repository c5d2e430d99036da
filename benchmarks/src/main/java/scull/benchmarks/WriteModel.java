package scull.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import scull.ir.Program;
import scull.ir.testing.ClickModel;
import scull.job.json.Json;
import scull.serialization.program.ProgramFiles;

/**
 * Writes a synthetic model. The arguments are a folder, and its slots, tables, layers, activations
 * and accelerators.
 */
public final class WriteModel {
  private WriteModel() {}

  public static void main(String[] args) throws IOException {
    Path folder = Files.createDirectories(Path.of(args[0]));
    int[] sizes = Arrays.stream(args).skip(1).mapToInt(Integer::parseInt).toArray();
    ClickModel model = new ClickModel(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]);
    Program main = model.main();
    ProgramFiles.write(main, folder.resolve("main.pb"));
    ProgramFiles.write(model.startup(), folder.resolve("startup.pb"));
    Files.writeString(
        folder.resolve("model.json"),
        Json.write(
            Json.object(
                "feeds", model.feeds(), "loss", ClickModel.LOSS, "ops", main.root().ops().size())));
  }
}
