import java.nio.file.Path;
import java.util.List;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.build.Initializer;
import scull.ir.build.ListenAndServ;
import scull.ir.build.ProgramBuilder;
import scull.ir.build.Recv;
import scull.ir.build.Send;
import scull.serialization.program.ProgramFiles;

/** Writes a server that scales x and takes a step of SGD with it, and a client that sends x. */
final class RoundTrip {
  private static final String ENDPOINT = "127.0.0.1:6170";
  private static final TensorType PAIR = TensorType.of(DataType.FLOAT32, 1, 2);

  public static void main(String[] arguments) {
    write(server(), Path.of(arguments[0]), "server");
    write(client(), Path.of(arguments[0]), "client");
  }

  private static ProgramBuilder server() {
    ProgramBuilder b = new ProgramBuilder();
    String x = b.state("x", PAIR, Initializer.constant(0));
    String y = b.state("y", PAIR, Initializer.constant(0));
    String w = b.parameter("w", PAIR, Initializer.constant(1));
    String rate = b.state("rate", TensorType.of(DataType.FLOAT32, 1), Initializer.constant(0.1f));
    ListenAndServ.at(b, ENDPOINT)
        .inputs(x)
        .serve(
            () -> {
              b.op("scale").input("X", x).output("Out", y).attribute("scale", 10f).add();
              b.op("sgd")
                  .input("Param", w)
                  .input("Grad", x)
                  .input("LearningRate", rate)
                  .output("ParamOut", w)
                  .add();
            });
    return b;
  }

  private static ProgramBuilder client() {
    ProgramBuilder b = new ProgramBuilder();
    String x = b.state("x", PAIR, Initializer.constant(2.3f));
    List.of("y", "w").forEach(name -> b.variable(name, PAIR));
    Recv.from(b, ENDPOINT).addBarrierAlone();
    Send.to(b, ENDPOINT).add(x);
    Recv.from(b, ENDPOINT).add("y", "w");
    return b;
  }

  private static void write(ProgramBuilder b, Path folder, String name) {
    ProgramFiles.write(b.main(), folder.resolve(name + ".pb"));
    ProgramFiles.write(b.startup(), folder.resolve(name + "-startup.pb"));
  }
}
