package scull.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Sources;
import scull.job.Transpiler;
import scull.plan.spec.JobSpec;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

/** The warm library on one model folder, beside protobuf-java alone on the same bytes. */
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.SECONDS)
@Fork(
    value = 1,
    jvmArgs = {"-Xms1g", "-Xmx1g", "-XX:+UseSerialGC"})
@Measurement(iterations = 5, time = 2)
@State(Scope.Benchmark)
public class RewriteBenchmark {
  @Param("testdata/ctr")
  public String model = "";

  @Param("out/benchmark")
  public String job = "";

  private final List<byte[]> programs = new ArrayList<>();

  @Setup
  public void readPrograms() throws IOException {
    programs.add(Files.readAllBytes(Path.of(model, "main.pb")));
    programs.add(Files.readAllBytes(Path.of(model, "startup.pb")));
  }

  /** From files to files, with every check on. */
  @Benchmark
  @Warmup(iterations = 15, time = 3)
  public void scull() {
    JobSpec spec = JobSpec.builder().trainers(2).build();
    Transpiler.transpile(List.of(Sources.read(Path.of(model))), spec, new Diagnostics())
        .write(Path.of(job));
  }

  /** From memory to memory. */
  @Benchmark
  @Warmup(iterations = 3, time = 2)
  public int protobuf() throws IOException {
    int written = 0;
    for (byte[] program : programs) {
      written += ProgramDesc.parseFrom(program).toByteArray().length;
    }
    return written;
  }
}
