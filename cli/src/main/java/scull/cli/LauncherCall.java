package scull.cli;

import com.google.common.collect.ImmutableSet;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.function.Function;
import picocli.CommandLine.Model.OptionSpec;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Launcher;
import scull.job.Preflight;
import scull.job.serve.Inference;

/** Hands a command's options on to the launcher's command of the same name. */
record LauncherCall(Subcommand command, Path subject) {
  /** These have gone into the test program. */
  private static final ImmutableSet<String> SPENT = ImmutableSet.of("--fetch", "--program");

  int run() {
    preflight();
    return Launcher.run(arguments(List.of()));
  }

  int runWith(Function<Diagnostics, Inference> rewrite) {
    Diagnostics diagnostics = new Diagnostics();
    preflight();
    Inference inference = rewrite.apply(diagnostics);
    command.tell(diagnostics.all());
    return Launcher.runInFolder(
        folder -> {
          inference.write(folder);
          return arguments(List.of("--inference=" + folder));
        });
  }

  void preflight() {
    Diagnostics diagnostics = new Diagnostics();
    Preflight.check(subject, diagnostics);
    command.tell(diagnostics.all());
  }

  List<String> arguments(List<String> more) {
    List<String> arguments = new ArrayList<>(List.of(command.spec().name()));
    for (OptionSpec option :
        new LinkedHashSet<>(command.spec().commandLine().getParseResult().matchedOptions())) {
      if (option.arity().max() == 0) {
        // Picocli also takes --shuffle=false.
        if (option.<Boolean>getValue()) {
          arguments.add(option.longestName());
        }
      } else if (!SPENT.contains(option.longestName())) {
        option.stringValues().forEach(value -> arguments.add(option.longestName() + "=" + value));
      }
    }
    if (command.spec().root().findOption("--debug").<Boolean>getValue()) {
      arguments.add("--debug");
    }
    arguments.addAll(more);
    arguments.addAll(List.of("--", subject.toString()));
    return arguments;
  }
}
