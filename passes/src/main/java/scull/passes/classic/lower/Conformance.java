package scull.passes.classic.lower;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static scull.passes.classic.lower.Site.require;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import scull.ir.Attribute;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/**
 * Fits an op to what Paddle 1.8.5 declares of its type, and refuses it if that would change its
 * meaning.
 */
final class Conformance {
  /** Attributes that choose a kernel or describe a table, and never change a result here. */
  private static final Pattern IMMATERIAL =
      Pattern.compile(
          "(?i)scale_(x|y|out|in.*|weights)|.*(mkldnn|cudnn|onednn|quant).*|[xy]_data_format|is_test|slot|entry|entry_config"
              + "|table_class|place_type|force_cpu|grad_inplace|workspace_size_MB|overwrite|deterministic|name|print_tensor_.*");

  /** Newer attributes whose old behaviour is not their zero. */
  private static final ImmutableMap<String, Value> OLD_BEHAVIOUR =
      ImmutableMap.<String, Value>builder()
          .put("use_softmax", Value.of(true))
          .put("rescale_grad", Value.of(1f))
          .put("in_dtype", Value.of(-1))
          .put("out_dtype", Value.of(-1))
          .put("dtype", Value.of(-1))
          .put("softmax.data_format", Value.of("AnyLayout"))
          .put("softplus.beta", Value.of(1f))
          .put("softplus.threshold", Value.of(20f))
          .put("prelu.data_format", Value.of("NCHW"))
          .buildOrThrow();

  private static final ImmutableSet<String> KEPT =
      ImmutableSet.of(OpRole.ATTRIBUTE, Op.ROLE_VARS, Op.CALL_STACK, "op_namescope");

  private Conformance() {}

  static Op conform(Op op, Site site, Predicate<String> isRead) {
    Signature own =
        Signature.of(op.type()).orElseThrow(() -> new Site.Refusal("it has no such op for a CPU"));
    Optional<Signature> forward = OpTraits.forwardType(op).flatMap(Signature::of);
    if (forward.isPresent()
        || own.inputs().size() + own.outputs().size() + own.attributes().size() == 0) {
      return withDefaults(op, own, forward, site);
    }
    Op fitted =
        new Op(
            op.type(),
            known(op.inputs(), own.inputs(), name -> true, "input"),
            known(
                op.outputs(),
                own.outputs(),
                name -> isRead.test(name) && !op.inputNames().contains(name),
                "output"),
            ImmutableList.copyOf(attributes(op, own, true).values()),
            op.isTarget(),
            op.residue());
    own.inputs()
        .forEach(
            (slot, required) ->
                require(
                    !required
                        || (own.kernelTypes().isEmpty()
                            ? has(op.inputs(), slot)
                            : !op.input(slot).isEmpty()),
                    "it needs the input " + slot));
    requireKernel(fitted, own, site);
    for (Map.Entry<String, Boolean> slot : own.outputs().entrySet()) {
      if (slot.getValue() && !has(op.outputs(), slot.getKey())) {
        fitted =
            fitted.withOutput(slot.getKey(), site.temporary(TensorType.of(DataType.FLOAT32, 1)));
      }
    }
    return fitted;
  }

  /** Paddle gives a gradient op no defaults, and its forward op has been judged already. */
  private static Op withDefaults(Op op, Signature own, Optional<Signature> forward, Site site) {
    Signature signature = forward.orElse(own);
    Map<String, Attribute> attributes = attributes(op, signature, false);
    signature
        .attributes()
        .forEach(
            (name, declared) ->
                declared
                    .byDefault()
                    .ifPresent(value -> attributes.putIfAbsent(name, Attribute.of(name, value))));
    return new Op(
        op.type(),
        forward.isPresent() ? withForwardValues(op, own, site).inputs() : op.inputs(),
        op.outputs(),
        ImmutableList.copyOf(attributes.values()),
        op.isTarget(),
        op.residue());
  }

  /** An old gradient op may read the forward op's output where the newer reads its input. */
  private static Op withForwardValues(Op gradient, Signature own, Site site) {
    Op completed = gradient;
    for (String slot : own.inputs().keySet()) {
      if (!has(gradient.inputs(), slot)) {
        String partner = Slots.gradientOf(slot);
        Optional<String> value =
            gradient
                .firstInput(partner)
                .or(() -> gradient.firstOutput(partner))
                .flatMap(site::differentiated);
        completed =
            completed.withInput(
                slot,
                value.orElseThrow(() -> new Site.Refusal("its gradient needs the input " + slot)));
      }
    }
    return completed;
  }

  /** Paddle picks a kernel by the type of one of the inputs, unless an attribute states it. */
  private static void requireKernel(Op op, Signature own, Site site) {
    List<String> given =
        op.inputNames().stream()
            .flatMap(name -> site.elements(name).stream())
            .map(DataType::label)
            .toList();
    require(
        own.kernelTypes().isEmpty()
            || own.attributes().containsKey("dtype")
            || given.isEmpty()
            || given.stream().anyMatch(own.kernelTypes()::contains),
        given.isEmpty() ? "" : "it has no kernel for " + given.get(0));
  }

  private static boolean has(List<Slot> slots, String name) {
    return slots.stream().anyMatch(slot -> slot.name().equals(name));
  }

  private static ImmutableList<Slot> known(
      List<Slot> slots, Map<String, Boolean> declared, Predicate<String> matters, String kind) {
    for (Slot slot : slots) {
      if (!declared.containsKey(slot.name()) && slot.arguments().stream().anyMatch(matters)) {
        throw new Site.Refusal("it lacks the " + kind + " " + slot.name());
      }
    }
    return slots.stream()
        .filter(slot -> declared.containsKey(slot.name()))
        .collect(toImmutableList());
  }

  private static Map<String, Attribute> attributes(Op op, Signature signature, boolean judge) {
    Map<String, Attribute> result = new LinkedHashMap<>();
    for (Attribute attribute : op.attributes()) {
      String name = attribute.name();
      Signature.Declared declared = signature.attributes().get(name);
      if (declared != null) {
        Value value =
            AttributeKinds.converted(attribute.value(), declared.kind())
                .orElseThrow(
                    () -> new Site.Refusal("it needs a constant of another kind for " + name));
        result.put(name, Attribute.of(name, value));
      } else if (KEPT.contains(name) || (!judge && AttributeKinds.isOld(attribute.value()))) {
        result.put(name, attribute);
      } else if (judge && !name.equals(Op.DEVICE) && !isNeutral(op, attribute)) {
        throw new Site.Refusal("it lacks the attribute " + name);
      }
    }
    return result;
  }

  private static boolean isNeutral(Op op, Attribute attribute) {
    Value value = attribute.value();
    Value old =
        OLD_BEHAVIOUR.getOrDefault(
            op.type() + "." + attribute.name(), OLD_BEHAVIOUR.get(attribute.name()));
    if (old != null) {
      return old.equals(value);
    }
    return AttributeKinds.isBlank(value) || IMMATERIAL.matcher(attribute.name()).matches();
  }
}
