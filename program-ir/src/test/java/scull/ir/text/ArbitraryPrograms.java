package scull.ir.text;

import static net.jqwik.api.Arbitraries.just;
import static net.jqwik.api.Arbitraries.oneOf;
import static net.jqwik.api.Combinators.combine;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;

/** Any value that the IR's types can hold, well-formed or not. */
final class ArbitraryPrograms {
  private static final Arbitrary<Integer> INTS =
      oneOf(Arbitraries.integers().between(-1, 2), Arbitraries.integers());
  private static final Arbitrary<Long> LONGS = Arbitraries.longs();
  private static final Arbitrary<Boolean> BOOLS = Arbitraries.of(true, false);
  private static final Arbitrary<Float> FLOATS =
      oneOf(
          Arbitraries.randomValue(random -> Float.intBitsToFloat(random.nextInt())),
          Arbitraries.of(0f, -0f, 1f, Float.NaN, Float.NEGATIVE_INFINITY, Float.POSITIVE_INFINITY),
          Arbitraries.of(Float.MIN_VALUE, Float.MAX_VALUE, Float.intBitsToFloat(0xffc00001)));
  private static final Arbitrary<Double> DOUBLES =
      oneOf(
          Arbitraries.randomValue(random -> Double.longBitsToDouble(random.nextLong())),
          FLOATS.map(Float::doubleValue),
          Arbitraries.of(Double.MIN_VALUE, Double.MAX_VALUE));
  private static final Arbitrary<String> NAMES =
      oneOf(
          Arbitraries.of(ProgramParser.KEYWORDS),
          Arbitraries.of("Out", "residue", "target", "lod", "true", "nan", "float32", "scalar"),
          Arbitraries.of("", "1", "-1L", "@EMPTY@", "fc_0.w_0@GRAD@RENAME@block0@1", "表😀"),
          Arbitraries.strings().withChars("au0 \t\r\n\"\\#:,=!()[]{}<>").ofMaxLength(5),
          listOf(Arbitraries.integers().between(0, 0xffff), 3).map(ArbitraryPrograms::text),
          listOf(Arbitraries.of(0xd800, 0xdc00, 0xfeff, 0x2028, 0), 3)
              .map(ArbitraryPrograms::text));
  private static final Arbitrary<Residue> RESIDUES =
      oneOf(
          just(Residue.NONE),
          Arbitraries.bytes().array(byte[].class).ofMaxSize(5).map(Residue::of));
  private static final Arbitrary<OptionalInt> OPTIONAL_INTS =
      oneOf(just(OptionalInt.empty()), INTS.map(OptionalInt::of));

  private ArbitraryPrograms() {}

  static Arbitrary<Program> programs() {
    return combine(
            listOf(blocks(), 3),
            oneOf(just(OptionalLong.empty()), LONGS.map(OptionalLong::of)),
            listOf(combine(NAMES, INTS).as(Program.OpVersion::new), 2),
            RESIDUES)
        .as(Program::new);
  }

  static Arbitrary<Op> ops() {
    Arbitrary<Slot> slots = combine(NAMES, listOf(NAMES, 2), RESIDUES).as(Slot::new);
    Arbitrary<Slot> outputs = oneOf(slots, NAMES.map(name -> Slot.of("Out", List.of(name))));
    return combine(
            NAMES,
            listOf(slots, 3),
            listOf(outputs, 2),
            attributes(),
            BOOLS.optional(0.5),
            RESIDUES)
        .as(Op::new);
  }

  private static Arbitrary<Block> blocks() {
    return combine(INTS, INTS, OPTIONAL_INTS, listOf(vars(), 3), listOf(ops(), 3), RESIDUES)
        .as(Block::new);
  }

  private static Arbitrary<Var> vars() {
    Arbitrary<DataType> dataTypes = Arbitraries.of(DataType.class);
    Arbitrary<TensorType> tensors =
        combine(dataTypes, listOf(LONGS, 3), OPTIONAL_INTS).as(TensorType::new);
    Arbitrary<VarType> types =
        combine(Arbitraries.of(VarType.Kind.class), listOf(tensors, 2), listOf(dataTypes, 2))
            .as(VarType::new);
    return combine(
            NAMES,
            oneOf(types, tensors.map(VarType::dense)),
            Arbitraries.maps(Arbitraries.of(Var.Flag.class), BOOLS)
                .ofMaxSize(4)
                .map(ImmutableMap::copyOf),
            attributes(),
            RESIDUES)
        .as(Var::new);
  }

  private static Arbitrary<ImmutableList<Attribute>> attributes() {
    return listOf(combine(NAMES, values(), RESIDUES).as(Attribute::new), 4);
  }

  static Arbitrary<Value> values() {
    Arbitrary<Value.Scalar> scalars =
        oneOf(
            BOOLS.map(Value.Scalar.OfBool::new),
            LONGS.map(Value.Scalar.OfLong::new),
            DOUBLES.map(Value.Scalar.OfDouble::new),
            combine(DOUBLES, DOUBLES).as(Value.Scalar.OfComplex::new));
    return oneOf(
        INTS.map(Value.Int32::new),
        LONGS.map(Value.Int64::new),
        FLOATS.map(Value.Float32::new),
        DOUBLES.map(Value.Float64::new),
        BOOLS.map(Value.Bool::new),
        NAMES.map(Value.Text::new),
        INTS.map(Value.BlockRef::new),
        NAMES.map(Value.VarRef::new),
        scalars,
        listOf(INTS, 3).map(Value.Int32s::new),
        listOf(LONGS, 3).map(Value.Int64s::new),
        listOf(FLOATS, 3).map(Value.Float32s::new),
        listOf(DOUBLES, 3).map(Value.Float64s::new),
        listOf(BOOLS, 3).map(Value.Bools::new),
        listOf(NAMES, 3).map(Value.Texts::new),
        listOf(INTS, 3).map(Value.BlockRefs::new),
        listOf(NAMES, 3).map(Value.VarRefs::new),
        listOf(scalars, 3).map(Value.Scalars::new),
        just(new Value.Unrecognized()));
  }

  private static <T> Arbitrary<ImmutableList<T>> listOf(Arbitrary<T> items, int most) {
    return items.list().ofMaxSize(most).map(ImmutableList::copyOf);
  }

  private static String text(List<Integer> units) {
    StringBuilder text = new StringBuilder();
    units.forEach(unit -> text.append((char) unit.intValue()));
    return text.toString();
  }
}
