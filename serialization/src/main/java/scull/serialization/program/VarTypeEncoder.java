package scull.serialization.program;

import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.VarType;
import scull.serialization.proto.FrameworkProto;
import scull.serialization.proto.FrameworkProto.VarType.LoDTensorArrayDesc;
import scull.serialization.proto.FrameworkProto.VarType.LoDTensorDesc;
import scull.serialization.proto.FrameworkProto.VarType.TensorDesc;

/** Writes a variable's type, which must not be of the unrecognized kind. */
final class VarTypeEncoder {
  private VarTypeEncoder() {}

  static FrameworkProto.VarType encode(VarType type) {
    FrameworkProto.VarType.Builder saved =
        FrameworkProto.VarType.newBuilder()
            .setType(FrameworkProto.VarType.Type.valueOf(type.kind().name()));
    for (TensorType tensor : type.tensors()) {
      switch (type.kind()) {
        case LOD_TENSOR -> saved.setLodTensor(nested(tensor));
        case LOD_TENSOR_ARRAY -> saved.setTensorArray(array(tensor));
        case READER -> saved.getReaderBuilder().addLodTensor(nested(tensor));
        case SELECTED_ROWS -> saved.setSelectedRows(flat(tensor));
        case STRING -> saved.setString(flat(tensor));
        case STRINGS -> saved.setStrings(flat(tensor));
        case VOCAB -> saved.setVocab(flat(tensor));
        case SPARSE_COO -> saved.setSparseCoo(flat(tensor));
        case SPARSE_CSR -> saved.setSparseCsr(flat(tensor));
        default -> {} // Paddle's format gives the other kinds no shape.
      }
    }
    for (DataType element : type.elements()) {
      saved.getTupleBuilder().addElementType(FrameworkProto.VarType.Type.forNumber(element.code()));
    }
    return saved.build();
  }

  private static LoDTensorDesc.Builder nested(TensorType tensor) {
    LoDTensorDesc.Builder saved = LoDTensorDesc.newBuilder().setTensor(flat(tensor));
    return tensor.declaredLodLevel().isPresent() ? saved.setLodLevel(tensor.lodLevel()) : saved;
  }

  private static LoDTensorArrayDesc.Builder array(TensorType tensor) {
    LoDTensorArrayDesc.Builder saved = LoDTensorArrayDesc.newBuilder().setTensor(flat(tensor));
    return tensor.declaredLodLevel().isPresent() ? saved.setLodLevel(tensor.lodLevel()) : saved;
  }

  private static TensorDesc.Builder flat(TensorType tensor) {
    return TensorDesc.newBuilder()
        .setDataType(FrameworkProto.VarType.Type.forNumber(tensor.dataType().code()))
        .addAllDims(tensor.shape());
  }
}
