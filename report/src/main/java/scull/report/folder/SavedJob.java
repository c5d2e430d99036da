package scull.report.folder;

import java.nio.file.Path;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;
import scull.job.json.JobCounts;
import scull.job.json.Json;
import scull.job.tables.Manifest;
import scull.plan.spec.Mode;
import scull.plan.spec.RuntimeKind;
import scull.serialization.files.InnerPaths;
import scull.serialization.program.ProgramFiles;

/** A job folder, as its files are now. */
public record SavedJob(Path folder, Node manifest) {
  private static final DiagnosticType OTHER_VERSION =
      DiagnosticType.error(
          "job-version",
          "%s has format version %d, and this Scull reads version %d",
          "transpile the job again with this Scull");

  public static boolean isAt(Path folder) {
    return Manifest.isIn(folder);
  }

  public static SavedJob read(Path folder) {
    Manifest.requireIn(folder);
    Path file = folder.resolve(Manifest.FILE);
    Node manifest = new Node(file, "", Json.read(file));
    if (!Manifest.FORMAT.equals(manifest.get("format").value())) {
      throw new UsageException(
          Manifest.NOT_A_JOB.with(folder, "its " + Manifest.FILE + " is not Scull's"));
    }
    long version = manifest.number("format_version");
    if (version != Manifest.VERSION) {
      throw new UsageException(OTHER_VERSION.with(file, version, Manifest.VERSION));
    }
    JobCounts.requireWithinLimits(manifest.fields(), file);
    return new SavedJob(folder, manifest);
  }

  /** The subfolder that an entry of the manifest names. */
  public Path subfolder(Node name) {
    if (!InnerPaths.staysInside(name.text())) {
      throw name.damaged("a folder inside the job");
    }
    return folder.resolve(name.text());
  }

  /** The main program in the subfolder that an entry of the manifest names. */
  public Program main(Node name) {
    return ProgramFiles.read(subfolder(name).resolve("main.pb"));
  }

  public int servers() {
    return (int) manifest.get("servers").number(1, Limit.SERVERS.most());
  }

  public int trainers() {
    return manifest.count("trainers");
  }

  public boolean isMode(Mode mode) {
    return manifest.text("mode").equals(mode.label());
  }

  public boolean isClassic() {
    return manifest.text("runtime").equals(RuntimeKind.CLASSIC.label());
  }
}
