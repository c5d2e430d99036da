package scull.serialization.program;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.MessageLite;
import java.io.UncheckedIOException;
import scull.ir.Residue;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/** A node's residue is its message with everything that the IR models cleared. */
final class Residues {
  private static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "damaged-residue",
          "the residue \"%s\" does not hold protobuf fields",
          "restore it from the original program, or remove it");

  private Residues() {}

  static Residue of(MessageLite rest) {
    return rest.getSerializedSize() == 0 ? Residue.NONE : Residue.of(rest.toByteArray());
  }

  /** A message of this kind, whose encoded fields go over those of its residue. */
  static ByteString under(Residue residue, ByteString fields, MessageLite kind) {
    try {
      return residue.isEmpty()
          ? fields
          : restore(residue, kind.newBuilderForType()).mergeFrom(fields).build().toByteString();
    } catch (InvalidProtocolBufferException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Puts the residue back into a builder, for the modelled fields to be set over it. */
  static <B extends MessageLite.Builder> B restore(Residue residue, B builder) {
    if (!residue.isEmpty()) {
      try {
        builder.mergeFrom(residue.bytes());
      } catch (InvalidProtocolBufferException | IllegalArgumentException e) {
        throw new UsageException(DAMAGED.with(residue.base64()));
      }
    }
    return builder;
  }
}
