package scull.cli;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.util.concurrent.Uninterruptibles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Supplier;
import scull.ir.diagnostic.Wording;
import scull.job.json.Json;
import scull.serialization.tables.DescribedTables;
import scull.serialization.tables.TablesDescription;
import scull.serialization.trainer.DescribedTrainer;

/**
 * Initializes the libraries that every rewrite needs on a second core, while the first is busy with
 * the command line. The caller waits for it, since two threads that initialize protobuf's classes
 * at once can deadlock.
 */
final class Preload {
  private Preload() {}

  static <T> T during(Supplier<T> work) {
    Thread loader = new Thread(Preload::exerciseLibraries, "preload");
    loader.start();
    T result = work.get();
    Uninterruptibles.joinUninterruptibly(loader);
    // Only now is the second core free.
    Thread ahead = new Thread(Preload::loadArchivedClasses, "classes");
    ahead.setDaemon(true);
    ahead.start();
    return result;
  }

  /**
   * Loads Scull's classes before the rewrite comes to them. None is initialized, so nobody need
   * wait for this. The start script names the list of the classes in its archive.
   */
  private static void loadArchivedClasses() {
    String list = System.getProperty("scull.classes");
    if (list == null) {
      return;
    }
    try {
      for (String line : Files.readAllLines(Path.of(list))) {
        if (line.startsWith("scull/") || line.startsWith("com/google/common/")) {
          int end = line.indexOf(' ');
          String name = (end < 0 ? line : line.substring(0, end)).replace('/', '.');
          Class.forName(name, false, Preload.class.getClassLoader());
        }
      }
    } catch (IOException | ClassNotFoundException ignored) {
      // Each class is then loaded when it is first used.
    }
  }

  @SuppressWarnings("ReturnValueIgnored")
  private static void exerciseLibraries() {
    String tables = new TablesDescription(1, ImmutableMap.of(), ImmutableList.of()).text();
    DescribedTables.parse(tables, "");
    DescribedTrainer.parse("thread_num: 1", "");
    Json.read(Json.encode(Json.object("size", Wording.count(1, "op"))).toByteArray(), "");
  }
}
