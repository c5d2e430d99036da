package scull.ir.text;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import java.util.EnumMap;
import java.util.Map;
import java.util.OptionalInt;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;

/** Reads one declaration: {@code var emb: selected_rows float32[100, 8] persistable}. */
final class VarParser {
  private static final String VAR_HELP = "write a variable as var a: float32[-1, 8] lod 1 feed";
  private static final ImmutableMap<String, DataType> DATA_TYPES =
      Spelling.byLabel(DataType.values());
  private static final ImmutableMap<String, VarType.Kind> KINDS =
      Spelling.byLabel(VarType.Kind.values());
  private static final ImmutableMap<String, Var.Flag> FLAGS = Spelling.byLabel(Var.Flag.values());

  private VarParser() {}

  static Var variable(Cursor in) {
    in.accept("var");
    String name = in.name("a variable name", VAR_HELP);
    in.expect(':', VAR_HELP);
    return new Var(
        name, type(in), flags(in), AttributeParser.attributes(in), AttributeParser.residue(in));
  }

  private static VarType type(Cursor in) {
    if (DATA_TYPES.containsKey(in.peekWord())) {
      return VarType.dense(tensor(in));
    }
    if (!KINDS.containsKey(in.peekWord())) {
      throw notAmong(in, "a type", Sets.union(DATA_TYPES.keySet(), KINDS.keySet()));
    }
    VarType.Kind kind = choice(in, "a type", KINDS);
    ImmutableList<TensorType> tensors = ImmutableList.of();
    if (in.at('(')) {
      tensors = in.list('(', ')', "write reader(int64[1], float32[8])", () -> tensor(in));
    } else if (DATA_TYPES.containsKey(in.peekWord())) {
      tensors = ImmutableList.of(tensor(in));
    }
    ImmutableList<DataType> elements =
        in.at('<')
            ? in.list('<', '>', "write tuple<int64, float32>", () -> dataType(in))
            : ImmutableList.of();
    return new VarType(kind, tensors, elements);
  }

  private static TensorType tensor(Cursor in) {
    String help = "write a shape as [-1, 8], with -1 for an unknown extent, or [] for no axes";
    return new TensorType(
        dataType(in),
        in.list('[', ']', help, () -> Numbers.int64(in, "an extent", help)),
        lodLevel(in));
  }

  private static OptionalInt lodLevel(Cursor in) {
    if (!in.accept("lod")) {
      return OptionalInt.of(0);
    }
    return in.accept("unset")
        ? OptionalInt.empty()
        : OptionalInt.of(Numbers.int32(in, "a level", "write lod 1, or lod unset"));
  }

  private static DataType dataType(Cursor in) {
    return choice(in, "an element type", DATA_TYPES);
  }

  private static ImmutableMap<Var.Flag, Boolean> flags(Cursor in) {
    Map<Var.Flag, Boolean> flags = new EnumMap<>(Var.Flag.class);
    while (!in.atStatementEnd() && !in.at('{') && !in.peekWord().equals("residue")) {
      boolean negated = in.accept('!');
      int start = in.mark();
      if (in.peekWord().equals("lod")) {
        throw in.expected("a flag", "put the level once, right after the shape");
      }
      if (flags.put(choice(in, "a flag", FLAGS), !negated) != null) {
        throw in.expectedAt(start, "a flag that is not yet stated", "remove one of the two");
      }
    }
    return Maps.immutableEnumMap(flags);
  }

  private static <T> T choice(Cursor in, String what, ImmutableMap<String, T> choices) {
    String word = in.peekWord();
    T chosen = choices.get(word);
    if (chosen == null) {
      throw notAmong(in, what, choices.keySet());
    }
    in.accept(word);
    return chosen;
  }

  private static UsageException notAmong(Cursor in, String what, Set<String> choices) {
    String word = in.peekWord();
    return in.expected(what, word.isEmpty() ? VAR_HELP : Wording.suggestion(word, choices));
  }
}
