package scull.serialization.program;

import com.google.protobuf.ByteString;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnknownFieldSet.Field;
import java.util.List;
import java.util.Random;
import java.util.Set;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

/** Programs that follow the schema and nothing else: any field may be set, absent or unknown. */
final class RandomMessages {
  private static final Set<String> NEEDED =
      Set.of(
          "ProgramDesc.blocks",
          "ProgramDesc.version",
          "BlockDesc.idx",
          "BlockDesc.parent_idx",
          "VarDesc.name",
          "OpDesc.type",
          "Var.parameter",
          "Attr.name");

  private static final List<String> TEXTS =
      List.of(
          "", "x", "x@GRAD", "a b\r\n\"'\\", "模型😀", "dense_tensor", " { # unknown fields: 0801");

  private static final List<Double> NUMBERS =
      List.of(0.0, -0.0, 0.1, 1e-45, 1e300, Double.NaN, Double.NEGATIVE_INFINITY);

  private final Random random;

  RandomMessages(long seed) {
    random = new Random(seed);
  }

  ProgramDesc program() {
    return (ProgramDesc) fill(ProgramDesc.newBuilder());
  }

  private Message fill(Message.Builder message) {
    UnknownFieldSet.Builder unknown = UnknownFieldSet.newBuilder();
    double density = random.nextDouble();
    for (FieldDescriptor field : message.getDescriptorForType().getFields()) {
      boolean isEnum = field.getJavaType() == FieldDescriptor.JavaType.ENUM;
      boolean needed = NEEDED.contains(field.getContainingType().getName() + "." + field.getName());
      if (isEnum && random.nextInt(10) == 0) {
        unknown.addField(field.getNumber(), Field.newBuilder().addVarint(77).build());
      } else if (needed || random.nextDouble() < (isEnum ? 0.95 : density)) {
        if (field.isRepeated()) {
          for (int i = random.nextInt(3); i >= 0; i--) {
            message.addRepeatedField(field, value(message, field));
          }
        } else {
          message.setField(field, value(message, field));
        }
      }
    }
    if (random.nextInt(6) == 0) {
      unknown.addField(90 + random.nextInt(5000), unknownField());
    }
    return message.setUnknownFields(unknown.build()).build();
  }

  private Field unknownField() {
    Field.Builder field = Field.newBuilder();
    return (switch (random.nextInt(5)) {
          case 0 -> field.addVarint(random.nextLong());
          case 1 -> field.addFixed32(random.nextInt());
          case 2 -> field.addFixed64(random.nextLong());
          case 3 -> field.addLengthDelimited(bytes());
          default ->
              field.addGroup(UnknownFieldSet.newBuilder().addField(1, unknownField()).build());
        })
        .build();
  }

  private Object value(Message.Builder owner, FieldDescriptor field) {
    return switch (field.getJavaType()) {
      case INT -> random.nextBoolean() ? random.nextInt(3) - 1 : random.nextInt();
      case LONG -> random.nextBoolean() ? random.nextLong(3) - 1 : random.nextLong();
      case FLOAT ->
          random.nextBoolean()
              ? pick(NUMBERS).floatValue()
              : Float.intBitsToFloat(random.nextInt());
      case DOUBLE ->
          random.nextBoolean() ? pick(NUMBERS) : Double.longBitsToDouble(random.nextLong());
      case BOOLEAN -> random.nextBoolean();
      case STRING, BYTE_STRING -> bytes();
      case ENUM -> pick(field.getEnumType().getValues());
      case MESSAGE -> fill(owner.newBuilderForField(field));
    };
  }

  private ByteString bytes() {
    byte[] noise = new byte[random.nextInt(3) == 0 ? random.nextInt(6) : 0];
    random.nextBytes(noise);
    return ByteString.copyFromUtf8(pick(TEXTS)).concat(ByteString.copyFrom(noise));
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
