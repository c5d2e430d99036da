package scull.verify.step;

import java.util.HashSet;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Program;

/** A main program with its startup program, and the paths by which findings name them. */
public record Programs(String mainFile, Program main, String startupFile, Program startup) {
  public static Programs in(String folder, Program main, Program startup) {
    return new Programs(folder + "/main.pb", main, folder + "/startup.pb", startup);
  }

  public Set<String> names() {
    Set<String> names = new HashSet<>();
    Stream.concat(main.blocks().stream(), startup.blocks().stream())
        .forEach(block -> block.vars().forEach(var -> names.add(var.name())));
    return names;
  }
}
