package scull.ir.op;

import com.google.common.base.Splitter;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;

/**
 * What Scull knows of op types. An unlisted type is opaque: it is never removed, and it may read
 * what it writes. The gradient op {@code x_grad} of a listed type {@code x} is pure.
 */
public final class OpTraits {
  /** One thing that is true of an op type. Every trait but {@link #EFFECT} implies purity. */
  public enum Trait {
    /** Writes its outputs and does nothing else. */
    PURE,
    RANDOM,
    /** Does something beyond writing its outputs. */
    EFFECT,
    /** A sample's result depends on the other samples of its batch. */
    MIXES_BATCH,
    /** Measures the model. */
    METRIC,
    /** Commonly the last op of a prediction. */
    PREDICTS,
    /** Every value of its data input reaches its output unchanged. */
    REARRANGES,
    /** Some values of its data input reach its outputs unchanged. */
    SELECTS,
    /** Each element of a result depends on the same element of the inputs, or on scalars. */
    ELEMENT_WISE,
    /** Applies one function to each element of its one input. */
    MAPS,
    /** Gives a sum over some axes or all. */
    TOTALS,
    /** Its {@code shape} attribute says what to allocate. A reshape's may hold other codes. */
    ALLOCATES
  }

  private static final String GRADIENT_SUFFIX = "_grad";
  private static final Map<String, Set<Trait>> TRAITS = new HashMap<>();
  private static final Set<String> PURE_TYPES = new HashSet<>();

  static {
    list(
        Trait.PURE,
        """
        abs adadelta adagrad adam adamax adamw addmm arg_min argsort assign_value bce_loss
        bilinear_tensor_product bitwise_and bitwise_not bitwise_or bmm ceil clip clip_by_norm conv2d
        conv2d_transpose cos cos_sim cross_entropy cross_entropy2 cumsum cvm data_norm
        decayed_adagrad depthwise_conv2d distributed_lookup_table dot einsum elementwise_div
        elementwise_floordiv elementwise_max elementwise_min elementwise_mod elementwise_mul
        elementwise_pow elu equal  erf erfinv exp  eye fake_init fill_constant floor ftrl gelu
        get_tensor_from_selected_rows greater_equal greater_than group_norm gru hard_sigmoid
        hard_swish hash huber_loss increment instance_norm kldiv_loss l1_norm label_smooth lamb
        lars_momentum layer_norm leaky_relu less_equal less_than linspace log log1p log_loss
        log_softmax logical_and logical_not logical_or logical_xor logsigmoid lookup_table
        lookup_table_v2 lstm margin_rank_loss matmul matmul_v2 mean merge_selected_rows momentum mul
        nll_loss norm not_equal one_hot one_hot_v2 p_norm pad pad3d pool2d pow prelu range
        reciprocal reduce_all reduce_any reduce_max reduce_mean reduce_min reduce_prod reduce_sum
        relu relu6 rmsprop rnn round rsqrt scatter scatter_nd_add selu sequence_conv sequence_expand
        sequence_expand_as sequence_mask sequence_pad sequence_pool sequence_softmax sequence_unpad
        sgd sigmoid_cross_entropy_with_logits sign silu sin smooth_l1_loss
        softmax_with_cross_entropy softplus softsign sqrt square squared_l2_norm swish tanh top_k
        top_k_v2 tril_triu unique where where_index
        fill_any_like fill_constant_batch_size_like fill_zeros_like fc fused_seqpool_cvm shape size""");
    list(
        Trait.RANDOM,
        """
        bernoulli dropout gaussian_random gumbel_softmax multinomial nce randint randperm rrelu
        sampling_id shuffle_batch truncated_gaussian_random uniform_random
        uniform_random_batch_size_like""");
    list(Trait.EFFECT, "distributed_push_sparse print send");
    list(Trait.MIXES_BATCH, "batch_norm shuffle_batch sync_batch_norm");
    list(Trait.METRIC, "accuracy auc chunk_eval precision_recall");
    list(Trait.PREDICTS, "arg_max sigmoid softmax");
    list(
        Trait.REARRANGES,
        """
        assign cast concat expand expand_as_v2 expand_v2 flatten flatten2 flatten_contiguous_range
        lod_reset reshape reshape2 sequence_concat sequence_reshape squeeze squeeze2 stack tile
        transpose transpose2 unsqueeze unsqueeze2""");
    list(
        Trait.SELECTS,
        """
        gather gather_nd index_sample index_select masked_select slice split strided_slice unbind
        unstack""");
    list(
        Trait.ELEMENT_WISE,
        """
        abs adadelta adagrad adam adamax adamw assign clip decayed_adagrad elementwise_add
        elementwise_div elementwise_max elementwise_min elementwise_mul elementwise_sub ftrl
        merge_selected_rows momentum proximal_adagrad proximal_gd rmsprop scale sgd sign sqrt
        square sum""");
    list(
        Trait.MAPS,
        """
        abs clip cos elu exp gelu hard_sigmoid hard_swish leaky_relu log log1p logsigmoid pow
        reciprocal relu relu6 rsqrt scale selu sigmoid silu sin softplus softsign sqrt square swish
        tanh""");
    list(Trait.TOTALS, "l1_norm reduce_sum squared_l2_norm");
    list(
        Trait.ALLOCATES,
        "assign_value fill_constant gaussian_random truncated_gaussian_random uniform_random");
  }

  private OpTraits() {}

  public static boolean has(Op op, Trait trait) {
    return has(op.type(), trait);
  }

  public static boolean has(String type, Trait trait) {
    Set<Trait> traits = TRAITS.get(type);
    return traits != null && traits.contains(trait);
  }

  /** Whether the op may go when nothing needs its outputs. */
  public static boolean isPure(Op op) {
    return PURE_TYPES.contains(op.type()) && op.subBlocks().isEmpty();
  }

  /** For a gradient op, the type of the op that it differentiates. */
  public static Optional<String> forwardType(Op op) {
    String type = op.type();
    return type.endsWith(GRADIENT_SUFFIX)
        ? Optional.of(type.substring(0, type.length() - GRADIENT_SUFFIX.length()))
        : Optional.empty();
  }

  private static void list(Trait trait, String types) {
    for (String type : Splitter.on(' ').split(types.replace('\n', ' '))) {
      TRAITS.computeIfAbsent(type, unused -> EnumSet.noneOf(Trait.class)).add(trait);
      if (trait != Trait.EFFECT) {
        PURE_TYPES.add(type);
        PURE_TYPES.add(type + GRADIENT_SUFFIX);
      }
    }
  }
}
