package scull.serialization.trainer;

import scull.ir.Api;
import scull.serialization.program.ProtobufTextPrinter;

/**
 * What Paddle's C++ loop needs to know to run a trainer's program. It holds no rank, so one
 * description serves every trainer.
 */
@Api
public record TrainerDescription(Worker worker, int threads) {
  /** A TrainerDesc in protobuf text. Paddle's runtime takes it once it is parsed into binary. */
  public String text() {
    return ProtobufTextPrinter.print(TrainerEncoder.encode(this));
  }

  /** Such as {@code DownpourLiteWorker}. */
  public String workerName() {
    return worker.className();
  }
}
