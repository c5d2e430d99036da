package scull.serialization.program;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.VarType;
import scull.ir.VarType.Kind;
import scull.serialization.proto.FrameworkProto;
import scull.serialization.proto.FrameworkProto.VarType.LoDTensorDesc;
import scull.serialization.proto.FrameworkProto.VarType.TensorDesc;

/**
 * Reads what the IR can say of a variable's type. Whatever it cannot say, such as the dense shape
 * that Paddle leaves behind on a retyped variable, shows when the result is encoded again.
 */
final class VarTypeDecoder {
  private static final VarType UNRECOGNIZED = VarType.of(Kind.UNRECOGNIZED);
  private static final Map<String, Kind> KINDS = new HashMap<>();

  static {
    for (Kind kind : Kind.values()) {
      KINDS.put(kind.name(), kind);
    }
  }

  private VarTypeDecoder() {}

  static VarType decode(FrameworkProto.VarType saved) {
    Kind kind = KINDS.get(saved.getType().name());
    if (kind == null) {
      return UNRECOGNIZED;
    }
    List<TensorType> tensors = new ArrayList<>(1);
    for (LoDTensorDesc each : tensorsOf(saved)) {
      TensorDesc tensor = each.getTensor();
      DataType dataType = DataType.ofCode(tensor.getDataType().getNumber()).orElse(null);
      if (!tensor.hasDataType() || dataType == null) {
        return UNRECOGNIZED;
      }
      OptionalInt level =
          each.hasLodLevel() ? OptionalInt.of(each.getLodLevel()) : OptionalInt.empty();
      tensors.add(new TensorType(dataType, ImmutableList.copyOf(tensor.getDimsList()), level));
    }
    List<DataType> elements = new ArrayList<>(0);
    if (kind == Kind.TUPLE) {
      for (FrameworkProto.VarType.Type element : saved.getTuple().getElementTypeList()) {
        DataType dataType = DataType.ofCode(element.getNumber()).orElse(null);
        if (dataType == null) {
          return UNRECOGNIZED;
        }
        elements.add(dataType);
      }
    }
    return new VarType(kind, ImmutableList.copyOf(tensors), ImmutableList.copyOf(elements));
  }

  private static List<LoDTensorDesc> tensorsOf(FrameworkProto.VarType saved) {
    return switch (saved.getType()) {
      case LOD_TENSOR -> saved.hasLodTensor() ? List.of(saved.getLodTensor()) : List.of();
      case LOD_TENSOR_ARRAY -> saved.hasTensorArray() ? List.of(arrayElement(saved)) : List.of();
      case READER -> saved.getReader().getLodTensorList();
      case SELECTED_ROWS -> flat(saved.hasSelectedRows(), saved.getSelectedRows());
      case STRING -> flat(saved.hasString(), saved.getString());
      case STRINGS -> flat(saved.hasStrings(), saved.getStrings());
      case VOCAB -> flat(saved.hasVocab(), saved.getVocab());
      case SPARSE_COO -> flat(saved.hasSparseCoo(), saved.getSparseCoo());
      case SPARSE_CSR -> flat(saved.hasSparseCsr(), saved.getSparseCsr());
      default -> List.of();
    };
  }

  private static LoDTensorDesc arrayElement(FrameworkProto.VarType saved) {
    LoDTensorDesc.Builder element =
        LoDTensorDesc.newBuilder().setTensor(saved.getTensorArray().getTensor());
    if (saved.getTensorArray().hasLodLevel()) {
      element.setLodLevel(saved.getTensorArray().getLodLevel());
    }
    return element.build();
  }

  /** These kinds have no field for a level. They get 0, as types made in the IR do. */
  private static List<LoDTensorDesc> flat(boolean present, TensorDesc tensor) {
    return present
        ? List.of(LoDTensorDesc.newBuilder().setTensor(tensor).setLodLevel(0).build())
        : List.of();
  }
}
